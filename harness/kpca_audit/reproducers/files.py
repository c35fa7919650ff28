"""Assembles the script of each finding, and the Markdown text for an issue tracker."""

import platform
import re
import textwrap
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from importlib import metadata

import numpy as np

from kpca_audit.diagnosis.hypothesis import DiagnosisInput
from kpca_audit.reporting.document import Block, Code, Heading, Paragraph, Table
from kpca_audit.reporting.markdown import render_blocks
from kpca_audit.reporting.output_directory import MARKER
from kpca_audit.reproducers.assertions import list_assertions
from kpca_audit.reproducers.calls import build_call, format_shell_line, replay_answer
from kpca_audit.reproducers.data import ScriptData
from kpca_audit.reproducers.shrinking import load_or_shrink_failure, shrink_failure
from kpca_audit.runner.evaluation import compute_reference, evaluate_responses
from kpca_audit.runner.results import Result
from kpca_audit.utils.machine import read_version
from kpca_audit.utils.text import format_pair, format_single_line
from kpca_audit.verification.reference import InvalidProblem, ReferenceSolution
from kpca_audit.verification.verdict import PRECISION_LOSS_VERDICTS
from kpca_audit.workers.caching import CachingClient
from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.responses import Response
from kpca_audit.workers.subject import Subject
from kpca_cases.errors import InputError
from kpca_cases.problems import Answer
from kpca_cases.progress import track_progress
from kpca_cases.snippets import Snippet
from kpca_cases.storage import is_matrix
from kpca_cases.suite import Case

MAX_LINE_COUNT = 60
# The cost of shrinking, in tiny problems: for all findings together, and the bounds for one.
TOTAL_BUDGET, MIN_BUDGET, MAX_BUDGET = 600, 25, 200
PACKAGES = {"numpy": "numpy", "scipy": "scipy", "sklearn": "scikit-learn"}


@dataclass(frozen=True)
class ReproducerRequest:
    """A finding's example. One that `is_stateful` fails only after earlier calls, and so cannot be shrunk."""

    subject: Subject
    case: Case
    result: Result
    reason: str
    is_stateful: bool = False


def build_reproducers(
    requests: Sequence[ReproducerRequest], timeout: float, budget: float = TOTAL_BUDGET
) -> dict[str, str]:
    """Return the files by name, numbered as `requests`. With a `budget` of 0, nothing is shrunk."""
    files, clients = dict[str, str](), dict[str, WorkerClient]()
    share = budget and min(max(budget / max(len(requests), 1), MIN_BUDGET), MAX_BUDGET)
    with ExitStack() as stack, np.errstate(all="ignore"):
        for number, request in enumerate(track_progress(requests, "Shrinking findings", len(requests)), start=1):
            if (name := request.subject.name) not in clients:
                clients[name] = stack.enter_context(CachingClient(request.subject, timeout))
            try:
                files |= _build_files(f"reproducer-{number}", request, clients[name], share)
            except InputError as error:  # the implementation can no longer be started, which must not lose the report
                files[f"reproducer-{number}.md"] = render_blocks([Paragraph(f"No reproducer was made: {error}")])
    return files


def _build_files(stem: str, request: ReproducerRequest, client: WorkerClient, budget: float) -> dict[str, str]:
    case, result, data = request.case, request.result, ScriptData(stem)
    if budget and result.verdict != "timeout" and not request.is_stateful:
        case = (load_or_shrink_failure if case.shared else shrink_failure)(client, case, result, budget)
    problem = client.subject.conventions.round_problem(case.problem)
    reference = compute_reference(problem)
    if result.verdict == "timeout":
        responses = [Response(problem, "timeout", message=result.detail)]
    else:
        responses = client.send_case(problem)
        repeated = evaluate_responses(case, client.subject, reference, responses).result
        if repeated.verdict == result.verdict:
            result = repeated
        else:
            case, request = request.case, replace(request, is_stateful=True)
    response = responses[-1 if result.check == "routes" or responses[-1].answer is None else 0]
    call = build_call(client, response.request, data) or replay_answer(response, data, client.timeout)
    if isinstance(reference, InvalidProblem) and result.check in ("refusal", None):
        body = _require_refusal(
            call, reference, client.subject.conventions.get_nonfinite_policy(problem) == "propagate"
        )
    elif result.check == "input":
        names = [name for name, value in problem.inputs.items() if is_matrix(value) and name in data.arrays]
        body = [f"originals = [array.copy() for array in [{', '.join(names)}]]", *call.lines]
        body += [
            f"assert ({name} != originals[{index}]).sum() == 0, '{name} was modified'"
            for index, name in enumerate(names)
        ]
    else:
        body = list(call.lines)
        if isinstance(solution := getattr(reference, "fit", reference), ReferenceSolution):
            failure = DiagnosisInput(
                solution, response.request, response.answer or Answer(), client.subject.conventions
            )
            body += ["", *list_assertions(failure, result.check, result.verdict in PRECISION_LOSS_VERDICTS, data)]
    imports = list(call.imports)
    if result.verdict == "timeout" and not client.subject.command:
        imports.append("import faulthandler")
        body.insert(
            0, f"faulthandler.dump_traceback_later({client.timeout!r}, exit=True)  # ends the process if the call hangs"
        )
    summary = f"{client.subject.name} on {case.problem}: {request.reason}"
    if request.is_stateful:
        summary = f"This script may pass: the failure is random, or needs the calls of {result.replay}. {summary}"
    versions = _describe_versions(imports)
    script = _assemble_script(summary, versions, imports, body, data)
    shell_lines: list[Block] = [Paragraph("The request alone:"), Code(format_shell_line(client.subject.command, data))]
    blocks: list[Block] = [
        Heading(f"{client.subject.name}: {request.reason}"),
        Paragraph(f"The problem is {case.problem}. {result.detail[:1].upper()}{result.detail[1:].rstrip('.')}."),
        Table(
            ["", "expected", "got"],
            [[entry.quantity, *format_pair(entry.expected, entry.got)] for entry in result.evidence],
        ),
        Paragraph("The expected values are certified by interval arithmetic or by error bounds. This script fails:"),
        Code(script.partition("\n")[2].rstrip()),
        *(shell_lines if client.subject.command else []),
        *([Paragraph(f"It reads {' and '.join(data.files)}.")] if data.files else []),
        Paragraph(versions),
    ]
    return {f"{stem}.py": script, f"{stem}.md": render_blocks(blocks), **data.files}


def _require_refusal(call: Snippet, invalid: InvalidProblem, may_propagate: bool) -> list[str]:
    condition = "not all(np.isfinite(value).all() for value in outputs.values() if value is not None)"
    alternative = f" or {condition}" * (may_propagate and invalid.is_nonfinite)
    message = repr(f"an answer is returned, although {invalid.reason}: ")
    return [
        "try:",
        *(f"    {line}" for line in call.lines),
        "except (ImportError, OSError):",
        "    raise",
        "except Exception as error:",
        '    print("refused:", error)',
        "    outputs = None",
        f"assert outputs is None{alternative}, {message} + str(outputs)",
    ]


def _describe_versions(imports: Sequence[str]) -> str:
    modules = {"numpy", *(re.split(r"\W+", line)[1] for line in imports)} | (
        {"scipy"} if "sklearn" in str(imports) else set()
    )
    versions = [f"Python {platform.python_version()}"]
    for module in sorted(modules):
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{(name := PACKAGES.get(module, module))} {read_version(name)}")
    return f"Found with {', '.join(versions)} on {platform.system()} {platform.machine()}."


def _assemble_script(summary: str, versions: str, imports: list[str], body: list[str], data: ScriptData) -> str:
    """Users' text starts on the third line, where a comment cannot declare an encoding."""
    comments = textwrap.wrap(format_single_line(summary), 116, max_lines=3, placeholder=" …")
    header = [f"# {line}" for line in (MARKER, versions, *comments)]
    data_imports, assignments = data.format_arrays(MAX_LINE_COUNT - len(header) - len(imports) - len(body) - 7)
    statements = sorted(
        {*imports, *data_imports, "import numpy as np"}, key=lambda line: (line.startswith("from"), line)
    )
    constants = ["nan, inf = np.nan, np.inf"] * bool(
        re.search(r"(?<![\w'.])(nan|inf)\b", "\n".join(assignments + body))
    )
    return "\n".join([*header, *statements, "", *constants, *assignments, "", *body]) + "\n"
