"""Named commands, and options that differ between implementations."""

import json

import pytest

import kpca_audit
from kpca_audit.workers.subject import resolve_subjects
from tests.samples import write_adapter


@pytest.mark.parametrize(
    ("command", "name", "arguments"),
    [
        ("new=./solver --tol=1", "new", ("./solver", "--tol=1")),
        ("env A=1 solver", "env A=1 solver", ("env", "A=1", "solver")),
        ("./a=b/solver", "solver", ("./a=b/solver",)),
        ({"my solver": "a=b"}, "my solver", ("a=b",)),
    ],
)
def test_command_may_have_a_name(command, name, arguments):
    (subject,) = resolve_subjects([], command, "eigen", {})
    assert (subject.name, subject.command) == (name, arguments)


def test_unnamed_convention_skips_built_ins_beside_other_implementations():
    subjects = resolve_subjects(["numpy"], ["a=x", "b=x"], "eigen", {"digits": {"*": 4, "b": 6}})
    assert [subject.conventions.digits for subject in subjects] == [None, 4, 6]


def test_unknown_name_is_refused():
    with pytest.raises(kpca_audit.InputError, match="--digits names 'nunpy'"):
        kpca_audit.run("numpy", digits={"nunpy": 3}, cases="three")


def test_run_takes_several_commands_with_their_own_conventions(call_cli, tmp_path):
    command = write_adapter(tmp_path, "answer['warnings'] = ['slow']")
    call_cli("run", "--exec", f"a={command}", "--exec", f"b={command}", "--scores", "b=unit", "--cases", "three")
    results = json.loads((tmp_path / "kpca-report/report.json").read_text())["results"]
    outcomes = [(result["implementation"], result["verdict"], result["warnings"]) for result in results]
    assert outcomes == [("a", "pass", ["slow"]), ("b", "fail", ["slow"])]
