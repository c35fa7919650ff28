"""The commands and their flags. A flag has the name of the Python parameter that receives its value."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kpca_audit.commands.init.languages import DEFAULT_ADAPTER_DIRECTORY, LANGUAGES, PROBLEMS
from kpca_audit.runner.options import (
    CallOptions,
    CaseOptions,
    ConventionOptions,
    Flag,
    NamedOptions,
    SelectionOptions,
    SuiteOptions,
    get_flags,
)


@dataclass(frozen=True)
class Command:
    """`function` is a name in kpca_audit. `attachments` are checked for collisions before it is called.

    A gate's earlier results are marked as stale first, since CI would read them if this run wrote none.
    """

    function: str
    help: str
    flags: Mapping[str, Flag]
    attachments: tuple[str, ...] = ()
    output: Literal["report", "certificate", "vectors", "tables", "text"] = "report"
    is_gate: bool = False


DEFAULT_OUTPUT_DIRECTORY = Path("kpca-report")
CASE_FLAGS, CONVENTION_FLAGS = get_flags(CaseOptions), get_flags(ConventionOptions)
CALL_FLAGS = get_flags(CallOptions)
COMPARISON_FLAGS = {
    "command": Flag(list[str], "[NAME=]CMD", "A program that speaks the protocol. May be repeated.", names=("--exec",)),
    **get_flags(NamedOptions),
}
IMPLEMENTATION_FORMS = "module:name or file.py:name."
SHARED_FLAGS = {
    **CASE_FLAGS,
    **CONVENTION_FLAGS,
    "implementation": Flag(str, "[IMPL]", f"A built-in, {IMPLEMENTATION_FORMS}", is_positional=True),
    "command": Flag(str, "CMD", "A command that speaks the adapter protocol.", names=("--exec",)),
    "strict": Flag(bool, None, "Also fail where the textbook method loses digits.", False, ("--strict",)),
    "standardise": Flag(bool, None, "Scale each column of --data to mean 0 and variance 1.", True),
    "jobs": Flag(int, "N", "The number of concurrent processes.  [default: all cores]", minimum=1),
    "timeout": Flag(float, "SECONDS", "The time limit for one answer.", 60),
    "out": Flag(Path, "DIR", "The output directory for the report.", DEFAULT_OUTPUT_DIRECTORY),
}
UNUSED_JOBS = replace(SHARED_FLAGS["jobs"], help="No effect: one process runs at a time.")
NEIGHBOURS = ("--neighbours", "--neighbors")


def _select_flags(*names: str) -> dict[str, Flag]:
    return {name: SHARED_FLAGS[name] for name in names}


def _declare_implementations(default: str) -> dict[str, Flag]:
    help_text = f"Built-ins, {IMPLEMENTATION_FORMS}  [default: {default}]"
    return {"implementations": Flag(list[str], "[IMPL]...", help_text, is_positional=True)}


TABLE_FLAGS = _select_flags("data", "columns", "exclude", "label")
SELECTION_FLAGS = get_flags(SelectionOptions)
KERNEL_FLAGS = _select_flags("kernel", "gamma", "degree", "coef0")

COMMANDS = {
    "bench": Command(
        "bench",
        "Time solvers and verify their answers. The exit status is 1 if yours is wrong or has become slower.",
        {
            **_declare_implementations("all"),
            **COMPARISON_FLAGS,
            "sizes": Flag(str, "N,N", "The values of n, at most 20000.  [default: 20,60,200,600,2000]"),
            "budget": Flag(
                float,
                "SECONDS",
                "An implementation that takes longer is dropped from larger sizes.  [default: 0.5; more above 2000]",
            ),
            "threads": Flag(str, "N,N", "The thread counts with which each implementation is timed.  [default: 1]"),
            "baseline": Flag(Path, "FILE", "The report.json of an earlier bench, with which the times are compared."),
            "max_slowdown": Flag(float, "X", "The largest acceptable ratio of a time to the baseline.  [default: 1.5]"),
            **CASE_FLAGS,
            "problem": replace(CASE_FLAGS["problem"], help="The kind of problem.  [default: all]"),
            "jobs": UNUSED_JOBS,
            **_select_flags("timeout", "out"),
        },
        is_gate=True,
    ),
    "check": Command(
        "check",
        "Check one implementation, in any language. The exit status is 1 if it fails.",
        {
            **_select_flags("implementation", "command"),
            "answers": Flag(Path, "FILE", "Recorded answers, as JSON Lines."),
            "baseline": Flag(Path, "FILE", "An earlier report.json: only new failures and regressions fail the check."),
            "max_size": Flag(int, "N", "The largest dimension of a case, up to 20,000.  [default: about 2,100]"),
            **_select_flags("strict", *CONVENTION_FLAGS, *CASE_FLAGS),
            **CALL_FLAGS,
            "jobs": UNUSED_JOBS,
            **_select_flags("timeout", "out"),
        },
        ("junit.xml",),
        is_gate=True,
    ),
    "claims": Command(
        "claims",
        "Recompute published claims about Kernel PCA, or those in a claim file.",
        {
            "only": Flag(list[str], "[ID]...", "Claim ids or glob patterns.", is_positional=True),
            "file": Flag(Path, "FILE", "Check the claims in a TOML file."),
            "all": Flag(bool, None, "Also run claims that take minutes or need umap.", False, ("--all",)),
            **_select_flags("out"),
        },
    ),
    "compare": Command(
        "compare",
        "Embed a table with PCA, MDS, Kernel PCA, t-SNE and UMAP. Default: the Swiss roll.",
        {
            **_select_flags(*TABLE_FLAGS, "standardise"),
            "max_rows": Flag(int, "N", "Randomly subsample a longer table to N rows.", 5000),
            "methods": Flag(list[str], "A,B", "Any of pca, mds, kpca, tsne and umap.  [default: all]"),
            **KERNEL_FLAGS,
            "kernel": Flag(str, "NAME", "linear, polynomial, rbf, sigmoid, laplacian or cosine.  [default: rbf]"),
            "perplexity": Flag(list[str], "X,Y", "t-SNE perplexities, one fit for each.  [default: 30]"),
            "neighbours": Flag(
                list[str], "K,L", "UMAP neighbour counts, one fit for each.  [default: 15]", None, NEIGHBOURS
            ),
            "control": Flag(str, "NAME", "The negative control: gaussian, uniform or permutation.", "gaussian"),
            "repeats": Flag(int, "N", "Refits for each stability score.  [default: 3; 1 above 1000 rows]"),
            **_select_flags("seed", "jobs", "out"),
        },
        ("embeddings.csv",),
    ),
    "export": Command(
        "export",
        "Save the cases with certified answers, as test vectors.",
        {
            **_select_flags("cases", "problem", *SELECTION_FLAGS, "precision"),
            "kernel": get_flags(SuiteOptions)["kernel"],
            "out": replace(SHARED_FLAGS["out"], help="The output directory for vectors.jsonl."),
        },
        ("vectors.jsonl",),
        "vectors",
    ),
    "hunt": Command(
        "hunt",
        "Search generated problems for failures, and shrink them.",
        {
            **_select_flags("implementation", "command", "problem"),
            "kernel": Flag(str, "NAME", "Generate problems with only this kernel.  [default: all but precomputed]"),
            **_select_flags("which", "sigma", "subset_by_index", "subset_by_value"),
            "budget": Flag(float, "SECONDS", "The time limit.  [default: 50, or none with --problems]"),
            "problems": Flag(int, "N", "Stop after this many problems.", minimum=1),
            **_select_flags("strict", *CONVENTION_FLAGS, "seed", "jobs"),
            **CALL_FLAGS,
            "scheduler": Flag(str, "ADDRESS", "A Dask scheduler, whose workers are used."),
            "timeout": replace(SHARED_FLAGS["timeout"], default=10),
            **_select_flags("out"),
        },
        is_gate=True,
    ),
    "init": Command(
        "init",
        "Write an adapter in your language, in which you fill in one function.",
        {
            "language": Flag(str, "|".join(LANGUAGES), "Your language.", inspect.Parameter.empty, is_positional=True),
            "problem": Flag(str, "|".join(PROBLEMS), "The kind of problem.", "kpca"),
            "out": Flag(Path, "DIR", "The output directory for the adapter.", Path(DEFAULT_ADAPTER_DIRECTORY)),
        },
        output="text",
    ),
    "ix": Command(
        "ix",
        "Replay recordings of IX, and verify IX against the oracle.",
        {
            "recordings": Flag(Path, "FILE", "Recordings of IX to replay instead of the shipped ones."),
            **_select_flags("cases", "jobs", "out"),
        },
        ("defects.toml",),
    ),
    "list": Command(
        "catalogue",
        "List the implementations and the cases.",
        _select_flags("cases", "problem", *SELECTION_FLAGS) | {"kernel": get_flags(SuiteOptions)["kernel"]},
        (),
        "tables",
    ),
    "oracle": Command(
        "oracle",
        "Print eigenvalues with proved error bounds, and save the scores.",
        {
            **_select_flags(*TABLE_FLAGS, "matrix", "b_matrix", "problem", *SELECTION_FLAGS),
            "new_points": Flag(Path, "FILE", "A table of new points to project."),
            **_select_flags(*KERNEL_FLAGS, "components"),
            "digits": Flag(int, "D", "The digits to prove, relative to the matrix's norm.", 30),
            "json": Flag(bool, None, "Print JSON, and write files only if --out is given.", False, ("--json",)),
            "out": Flag(Path, "DIR", f"The output directory.  [default: {DEFAULT_OUTPUT_DIRECTORY}]"),
        },
        output="certificate",
    ),
    "preimages": Command(
        "preimages",
        "Compare three pre-image methods on denoising. Default: handwritten digits.",
        {
            **_select_flags(*TABLE_FLAGS, "standardise"),
            "gamma": Flag(float, "X", "The RBF kernel's γ.  [default: 1/total variance]"),
            "components": Flag(int, "K", "Components to project on.  [default: twice the columns, at most 64]"),
            "noise": Flag(float, "X", "The noise level, in column standard deviations.", 1.0),
            "neighbours": Flag(
                int, "K", "The neighbour count of the distance method.  [default: 10]", None, NEIGHBOURS
            ),
            "steps": Flag(int, "N", "The maximum number of fixed-point iterations.", 1000),
            **_select_flags("seed", "out"),
        },
    ),
    "run": Command(
        "run",
        "Run implementations on cases, and write a discrepancy report.",
        {
            **_declare_implementations("ix numpy sklearn mpmath"),
            **COMPARISON_FLAGS,
            **_select_flags(*CASE_FLAGS, "jobs", "timeout", "out"),
        },
    ),
    "sweep": Command(
        "sweep",
        "Are the clusters in a Kernel PCA plot real? Sweep γ against negative controls.",
        {
            **_select_flags(*TABLE_FLAGS, "standardise"),
            "data": replace(CASE_FLAGS["data"], default=inspect.Parameter.empty),
            **KERNEL_FLAGS,
            "kernel": Flag(str, "NAME", "rbf, laplacian, polynomial or sigmoid.", "rbf"),
            "gamma": Flag(list[str], "X,Y", "Values of γ.  [default: a grid around the median heuristic]"),
            "controls": Flag(int, "N", "The number of uniform controls; p is at least 1/(N + 1).", 49),
            "max_rows": Flag(int, "N", "Randomly subsample a longer table to N rows.", 1000),
            **_select_flags("seed", "out"),
        },
        ("scores.csv", "scores-by-gamma.csv"),
    ),
    "verify": Command(
        "verify",
        "Prove that an answer in files is correct and complete. The exit status is 1 if it is not proved.",
        {
            **_select_flags("matrix", "b_matrix", "problem", *SELECTION_FLAGS, *TABLE_FLAGS, *KERNEL_FLAGS),
            "values": Flag(Path, "FILE[:NAME]", "The eigenvalues, in any order for --matrix."),
            "vectors": Flag(Path, "FILE[:NAME]", "The eigenvectors or, for --data, the scores, as columns."),
            "new_points": Flag(Path, "FILE[:NAME]", "A table of new points."),
            "new_scores": Flag(Path, "FILE[:NAME]", "The transform of the new points."),
            **_select_flags("strict", *CONVENTION_FLAGS, "out"),
        },
        is_gate=True,
    ),
}
