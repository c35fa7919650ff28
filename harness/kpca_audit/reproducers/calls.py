"""The lines of a reproducer that call the implementation."""

import keyword
import shlex
from dataclasses import replace

from kpca_audit.reproducers.data import ScriptData
from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.responses import Response
from kpca_cases import protocol
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Problem
from kpca_cases.snippets import Snippet, fit_estimator
from kpca_cases.storage import is_matrix
from kpca_implementations.library_calls import build_library_call

ARRAY_CONVERSIONS = {
    "torch": ("import torch", "torch.tensor({name}, device={device!r})"),
    "cupy": ("import cupy", "cupy.asarray({name})"),
    "jax": ("import jax", "jax.numpy.asarray({name})"),
}
# The protocol writes a complex array as two parts, and NaN as null or text.
DECODING_LINES = [
    'assert not outputs.get("error"), outputs["error"]',
    "outputs = {",
    '    key: np.array(value["real"], float) + 1j * np.array(value["imag"], float)',
    "    if isinstance(value, dict) else np.array(value, float)",
    '    for key, value in outputs.items() if key.endswith(("values", "vectors", "scores")) and value is not None',
    "    and value != {}",
    "}",
]


def build_call(client: WorkerClient, request: Problem, data: ScriptData) -> Snippet | None:
    """Return None if no script can call the implementation as the harness did."""
    subject = client.subject
    if subject.command:
        return _run_program(request, data, f"sys.argv[1:] or {list(subject.command)!r}", client.timeout)
    if subject.call_settings.batch_size:
        return None
    if subject.built_in:
        snippet, has_dtype = build_library_call(subject.name, request), subject.name.endswith("-single")
    else:
        snippet = _call_target(client, request)
        has_dtype = client.form != "f(problem)" or subject.call_settings.array_library is not None
    if snippet is None:
        return None
    dtype = subject.conventions.number_format.dtype if has_dtype else "float64"
    names = [name for name, value in request.inputs.items() if is_matrix(value)]
    for name in names:
        data.add_array(name, getattr(request, name), dtype)
    if (library := subject.call_settings.array_library) not in ARRAY_CONVERSIONS:
        return snippet
    statement, template = ARRAY_CONVERSIONS[library]
    lines = ['jax.config.update("jax_enable_x64", True)'] * (library == "jax" and dtype == "float64")
    lines += [f"{name} = {template.format(name=name, device=subject.call_settings.device)}" for name in names]
    to_host = "outputs = {key: np.array(value.tolist()) for key, value in outputs.items() if hasattr(value, 'tolist')}"
    restore = [f"{name} = np.array({name}.tolist())" for name in names]
    return Snippet([statement, *snippet.imports], [*lines, *snippet.lines, to_host, *restore])


def replay_answer(response: Response, data: ScriptData, timeout: float) -> Snippet:
    """Judge the recorded answer, or that of a program that is given on the script's command line."""
    answer = response.answer.outputs if response.answer else {"error": response.message}
    recorded = data.add_message("answer", answer)
    snippet = _run_program(response.request, data, "sys.argv[1:]", timeout)
    comment = "# Without arguments, this judges a recorded answer. Give a program that speaks the protocol to test it."
    run_line, parse_line, *decoding = snippet.lines
    lines = [
        comment,
        f"line = Path(__file__).with_name({recorded!r}).read_text()",
        "if sys.argv[1:]:",
        f"    {run_line}",
    ]
    return replace(snippet, lines=[*lines, parse_line, *decoding])


def format_shell_line(command: tuple[str, ...], data: ScriptData) -> str:
    return f"{shlex.join(command)} < {data.stem}-request.json"


def _run_program(request: Problem, data: ScriptData, command: str, timeout: float) -> Snippet:
    file_name = data.add_message("request", protocol.encode_request(request))
    source = f"Path(__file__).with_name({file_name!r}).read_bytes()"
    run_line = f"line = subprocess.check_output({command}, input={source}, timeout={timeout!r})"
    imports = ["import json", "import subprocess", "import sys", "from pathlib import Path"]
    return Snippet(imports, [run_line, "outputs = json.loads(line)", *DECODING_LINES])


def _call_target(client: WorkerClient, request: Problem) -> Snippet | None:
    description, name = client.describe_call(request), client.subject.cli_arguments[0]
    if "class" in description and not name.rpartition(":")[0].endswith(".py"):
        name = description["class"]
    source, _, attribute = name.rpartition(":")
    if "class" in description and source.endswith(".py"):
        attribute = description["class"].rpartition(":")[2]
    names = [*attribute.split("."), *([] if source.endswith(".py") else source.split("."))]
    is_importable = source not in ("FILE.py", "__main__") and all(
        name.isidentifier() and not keyword.iskeyword(name) for name in names
    )
    if "arguments" not in description or not is_importable:
        return None
    first, dot, rest = attribute.partition(".")
    if source.endswith(".py"):
        imports = ["import runpy", "import sys", "from pathlib import Path"]
        lines = [f"source = Path({source!r})", "sys.path.insert(0, str(source.parent))"]
        lines.append(f"target = runpy.run_path(str(source))[{first!r}]{dot}{rest}")
    else:
        imports = ["import sys"]
        lines = [
            'sys.path.insert(0, "")',
            f"from {source} import {first} as target",
            *[f"target = target.{rest}"] * bool(dot),
        ]
    call = f"target({description['arguments']})"
    if "class" in description:
        has_transform = bool(len(request.inputs["new_points"])) and description["has_transform"]
        return Snippet(imports, [*lines, *fit_estimator([], call, has_transform).lines])
    if description["arguments"] == "problem":
        imports.append("from types import SimpleNamespace")
        lines.append(f"problem = SimpleNamespace({_format_fields(request)})")
    lines += [
        f"outputs = {call}",
        'outputs = getattr(outputs, "outputs", outputs)',
        "if not isinstance(outputs, dict):",
        f"    outputs = dict(zip({request.output_names!r}, outputs if isinstance(outputs, tuple) else [outputs]))",
    ]
    return Snippet(imports, lines)


def _format_fields(request: Problem) -> str:
    fields = {name: getattr(request, name) for name in (*request.__dataclass_fields__, "kind", "size")}
    sources = {name: name if is_matrix(value) else repr(value) for name, value in fields.items()}
    for name, value in fields.items():
        if isinstance(value, Kernel):
            sources[name] = repr(value).replace("Kernel", "SimpleNamespace", 1)
    return ", ".join(f"{name}={source}" for name, source in sources.items())
