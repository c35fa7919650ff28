"""The exports of kpca_audit: their docstrings, their flags and the validation of their arguments."""

import inspect
import re

import numpy as np
import pytest

import kpca_audit
from kpca_audit.cli.commands import COMMANDS
from kpca_cases.kernels import Kernel

POINTS = np.random.default_rng(0).standard_normal((40, 2))


def is_exception_type(value):
    return inspect.isclass(value) and issubclass(value, Exception)


@pytest.mark.parametrize("name", kpca_audit.__all__)
def test_export_documents_each_parameter(name):
    export = getattr(kpca_audit, name)
    docstring = inspect.getdoc(export)
    assert docstring
    documented = set()
    # NumPy style: "name[, name] : type", then an indented description.
    for names in re.findall(r"^([*\w, ]+?)(?: : .*)?\n    \S", docstring.partition("Parameters\n---")[2], re.MULTILINE):
        documented |= set(re.findall(r"\w+", names))
    parameters = () if is_exception_type(export) else inspect.signature(export).parameters
    assert set(parameters) - documented == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_each_flag_is_a_parameter_of_the_python_function(name):
    command = COMMANDS[name]
    parameters = inspect.signature(getattr(kpca_audit, command.function)).parameters
    assert set(command.flags) - {"out", "json"} - set(parameters) == set()


def test_unknown_kernel_name_raises_input_error():
    with pytest.raises(kpca_audit.InputError, match="unknown kernel 'gaussian'"):
        Kernel("gaussian")


@pytest.mark.parametrize(
    ("function_name", "valid_options", "name", "value"),
    [
        ("check", {}, "answers", {"three": {"scores": [1, 2, 3]}}),
        ("check", {}, "command", ["python", "adapter.py"]),
        ("check", {"implementation": "numpy"}, "baseline", {"results": []}),
        ("check", {"implementation": "numpy"}, "cases", [1]),
        ("check", {"implementation": "numpy"}, "timeout", "60"),
        ("check", {"implementation": "numpy"}, "cutoff", "1e-9"),
        ("check", {"implementation": "numpy"}, "casses", "three"),
        ("check", {"implementation": "numpy", "cases": "three"}, "strict", "false"),
        ("check", {"implementation": "numpy", "data": POINTS}, "kernel", Kernel("rbf")),
        ("as_tests", {"implementation": "numpy"}, "digits", "6"),
        ("run", {"data": POINTS}, "gamma", "scale"),
        ("run", {"data": POINTS}, "components", 2.5),
        ("hunt", {"implementation": "numpy"}, "budget", "10"),
        ("bench", {}, "sizes", 100),
        ("export", {}, "cases", 3),
        ("catalogue", {}, "problem", ["eigen"]),
        ("oracle", {"data": POINTS}, "kernel", Kernel("rbf")),
        ("oracle", {"data": POINTS}, "gamma", "scale"),
        ("oracle", {"data": POINTS}, "digits", "30"),
        ("claims", {}, "file", {"claim": []}),
        ("ix", {}, "recordings", {"three": {}}),
        ("compare", {"data": POINTS}, "kernel", Kernel("rbf")),
        ("compare", {"data": POINTS}, "max_rows", "100"),
        ("sweep", {"data": POINTS}, "kernel", Kernel("rbf")),
        ("sweep", {"data": POINTS}, "controls", "49"),
        ("preimages", {"data": POINTS}, "noise", "1"),
        ("preimages", {"data": POINTS}, "gamma", "scale"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrongly_typed_option_raises_input_error_that_names_it(function_name, valid_options, name, value):
    with pytest.raises(kpca_audit.InputError, match=name.replace("_", "[_-]")):
        getattr(kpca_audit, function_name)(**valid_options, **{name: value})
