"""The entry point of `compare`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from kpca_audit.analysis.controls import ControlSampler
from kpca_audit.analysis.sampling import MIN_ROWS, load_sample
from kpca_audit.commands.compare.methods import SweepValues, select_methods
from kpca_audit.commands.compare.report import CONTROL_DESCRIPTIONS, build_report
from kpca_audit.commands.compare.results import ComparisonReport
from kpca_audit.commands.compare.scheduler import aggregate_results, plan_trials, run_trials
from kpca_audit.reporting.report import protect_inputs
from kpca_cases.errors import InputError
from kpca_cases.kernels import RADIAL_KERNELS, build_kernel
from kpca_cases.limits import require_integer

MAX_ROWS = 5_000  # the metrics take O(n²) time, and one t-SNE fit then takes about half a minute
MAX_REPEATS = 100


@protect_inputs
def compare(
    data: object = None,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    label: object = None,
    standardise: bool = True,
    max_rows: int = MAX_ROWS,
    methods: str | Sequence[str] | None = None,
    kernel: str | None = None,
    gamma: float | None = None,
    degree: float | None = None,
    coef0: float | None = None,
    perplexity: SweepValues = None,
    neighbours: SweepValues = None,
    control: str = "gaussian",
    repeats: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> ComparisonReport:
    """Embed a table in two dimensions with each method, score the embeddings and check them against their definitions.

    Parameters
    ----------
    data : path, array, DataFrame or mapping of columns, optional
        One point per row, at least 8 rows. Default: the 300-point Swiss roll.
    columns : sequence of str, optional
        Feature columns. Default: all numeric columns except identifiers.
    exclude : sequence of str, optional
        Columns to leave out.
    label : str or array_like, optional
        The column that colours the points. It is not a feature.
    standardise : bool
        Scale each column to mean 0 and variance 1.
    max_rows : int
        A longer table is randomly subsampled to this size, from 8 to 5,000.
    methods : str or sequence of str, optional
        Any of "pca", "mds", "kpca", "tsne" and "umap", as a sequence or separated by commas. Default: all.
    kernel : str, optional
        The kernel of Kernel PCA. Default: "rbf".
    gamma, degree, coef0 : float, optional
        The kernel's parameters. Defaults: 1 / column count, 3 and 1.
    perplexity : float, str or iterable of those, optional
        Up to 12 perplexities for t-SNE. Default: 30, reduced on small tables.
    neighbours : int, str or iterable of those, optional
        Up to 12 neighbour counts for UMAP. Default: 15, reduced on small tables.
    control : {"gaussian", "uniform", "permutation"}
        The distribution of the negative control.
    repeats : int, optional
        The number of refits with other seeds, and with other row orders. Default: 3, or 1 above 1,000 rows.
    seed : int
        The seed of the subsample, the control and the fits.
    jobs : int, optional
        The number of worker processes, which does not affect the results. Default: one per core.

    Returns
    -------
    ComparisonReport
        A report with `results` (one per method and setting), `checks` and `recommendation`.

    Raises
    ------
    InputError
        If the table or a parameter is invalid, or if a column may be a row number and neither `columns` nor `exclude`
        decides.

    Examples
    --------
    >>> report = compare(methods="pca", repeats=1, jobs=1)
    >>> round(report.results[0].data.quality.trustworthiness, 3), report.checks[0].verdict
    (0.881, 'pass')
    """
    require_integer("seed", seed, 0, 2**32 - 1)
    require_integer("max_rows", max_rows, MIN_ROWS, MAX_ROWS)
    if jobs is not None:
        require_integer("jobs", jobs, 1)
    if repeats is not None:
        require_integer("repeats", repeats, 1, MAX_REPEATS)
    if not isinstance(control, str) or control not in CONTROL_DESCRIPTIONS:
        raise InputError(f"unknown control {control!r}; choose from {', '.join(CONTROL_DESCRIPTIONS)}")
    sample = load_sample(
        data, columns=columns, exclude=exclude, label=label, standardise=standardise, max_rows=max_rows, seed=seed
    )
    n, p = sample.points.shape
    kpca_kernel = build_kernel(kernel or "rbf", p, gamma, degree, coef0)
    # These kernels are translation-invariant, so centring the points avoids cancellation.
    if not standardise and kpca_kernel.name in ("linear", *RADIAL_KERNELS):
        sample = replace(sample, points=sample.points - np.median(sample.points, axis=0))
    selected_methods = select_methods(methods, n, kpca_kernel, perplexity, neighbours)
    repeats = repeats or (3 if n <= 1000 else 1)
    with threadpool_limits(1):
        control_points = ControlSampler(sample.points).draw_points(control, np.random.default_rng(seed).spawn(1)[0])
    trials = [
        trial for method in selected_methods for trial in plan_trials(method, sample, control_points, repeats, seed)
    ]
    fit_results = run_trials(trials, jobs)
    aggregates = [aggregate_results(method, trials, fit_results) for method in selected_methods]
    return build_report(
        sample,
        [result for result, _ in aggregates],
        [check for _, checks in aggregates for check in checks],
        kernel=kpca_kernel,
        control=control,
        repeats=repeats,
        seed=seed,
        interrupted=None in fit_results,
    )
