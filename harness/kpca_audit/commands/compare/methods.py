"""Selects the methods to run: one entry for each value of `perplexity` and of `neighbours`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from kpca_audit.analysis.sampling import count_held_out_rows
from kpca_cases.errors import InputError
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_implementations import embeddings
from kpca_implementations.embeddings import Embedding

METHOD_TITLES = {"pca": "PCA", "mds": "Classical MDS", "kpca": "Kernel PCA", "tsne": "t-SNE", "umap": "UMAP"}
SWEEP_PARAMETERS = {"tsne": "perplexity", "umap": "neighbours"}
MAX_SWEEP_VALUES = 12

SweepValues = float | str | Iterable[float | str] | None


@dataclass(frozen=True)
class Method:
    """A deterministic method equals Kernel PCA with `kernel`. The others have a `setting` of their sweep parameter."""

    key: str
    fit: Callable[[Array, int], Embedding]
    kernel: Kernel | None = None
    setting: float | None = None

    @property
    def title(self) -> str:
        suffix = "" if self.setting is None else f" ({SWEEP_PARAMETERS[self.key]} {self.setting:g})"
        return METHOD_TITLES[self.key] + suffix

    @property
    def has_transform(self) -> bool:
        return self.key in ("pca", "kpca", "umap")

    @property
    def is_installed(self) -> bool:
        return self.key != "umap" or embeddings.is_umap_installed()


def select_methods(
    keys: str | Sequence[str] | None, row_count: int, kernel: Kernel, perplexity: SweepValues, neighbours: SweepValues
) -> list[Method]:
    """Default settings are reduced to suit `row_count`; an explicit setting out of range raises InputError."""
    selected_keys = [key.lower().replace("-", "") for key in _split_values(keys)] or list(METHOD_TITLES)
    if unknown_keys := [key for key in selected_keys if key not in METHOD_TITLES]:
        raise InputError(f"unknown method {unknown_keys[0]!r}; choose from {', '.join(METHOD_TITLES)}")
    for key, values in (("tsne", perplexity), ("umap", neighbours)):
        if _split_values(values) and key not in selected_keys:
            raise InputError(f"--{SWEEP_PARAMETERS[key]} requires {key} in --methods")
    max_neighbours = row_count - count_held_out_rows(row_count) - 1
    perplexities = _parse_sweep_values("perplexity", perplexity, row_count - 1) or [min(30, (row_count - 1) // 3)]
    neighbour_counts = _parse_sweep_values("neighbours", neighbours, max_neighbours) or [min(15, max_neighbours)]
    if non_integers := [k for k in neighbour_counts if not float(k).is_integer()]:
        raise InputError(f"neighbours must be integers, not {non_integers[0]:g}")
    umap_methods = [
        Method("umap", partial(embeddings.fit_umap, neighbours=int(k)), setting=k) for k in neighbour_counts
    ]
    methods = [
        Method("pca", embeddings.fit_pca, Kernel("linear")),
        Method("mds", embeddings.fit_classical_mds, Kernel("linear")),
        Method("kpca", partial(embeddings.fit_kernel_pca, kernel=kernel), kernel),
        *(Method("tsne", partial(embeddings.fit_tsne, perplexity=value), setting=value) for value in perplexities),
        *(umap_methods if embeddings.is_umap_installed() else [Method("umap", embeddings.fit_umap)]),
    ]
    return [method for method in methods if method.key in selected_keys]


def _parse_sweep_values(name: str, argument: SweepValues, max_value: int) -> list[float]:
    try:
        values = sorted({float(f"{float(text):g}") for text in _split_values(argument)})  # rounded as in Method.title
    except ValueError as error:
        raise InputError(f"{name} must be numbers, such as 5,30: {error}") from error
    if invalid := [value for value in values if not 2 <= value <= max_value]:
        raise InputError(f"{name} must be between 2 and {max_value:,} for this row count, not {invalid[0]:g}")
    if len(values) > MAX_SWEEP_VALUES:
        raise InputError(f"{name} has {len(values)} values; the limit is {MAX_SWEEP_VALUES}")
    return values


def _split_values(argument: object) -> list[str]:
    """Flatten a value or an iterable of values, splitting each at commas."""
    entries = argument if isinstance(argument, Iterable) and not isinstance(argument, str) else [argument]
    return [text.strip() for entry in entries if entry is not None for text in str(entry).split(",") if text.strip()]
