"""A baseline suppresses the failures that it records, but not regressions."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import kpca_audit
from kpca_implementations import textbook

pytestmark = pytest.mark.usefixtures("forked_workers")

CASES = ["three", "triangle", "square"]  # only the second has the RBF kernel


def build_mutant(kernel="rbf", error=1e-12, **outputs):
    """The textbook method with a relative error in the eigenvalues for one kernel, and `outputs` replaced."""

    def solve(problem):
        answer = textbook.solve_kpca(problem)
        eigenvalues = answer.eigenvalues * (1 + error * (problem.kernel.name == kernel))
        return replace(answer, eigenvalues=eigenvalues, **outputs)

    return solve


def solve_linear_only(problem):
    if problem.kernel.name != "linear":
        raise NotImplementedError
    return textbook.solve_kpca(problem)


def write_baseline(report, directory):
    replace(report, build_attachments=dict).write(directory)  # without the reproducers, which take seconds


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    directory = tmp_path_factory.mktemp("baseline")
    write_baseline(kpca_audit.check(build_mutant(), cases=CASES), directory)
    return directory / "report.json"


@pytest.mark.parametrize(
    ("implementation", "expected"),
    [
        (build_mutant(error=2e-12), {"known": ["triangle"]}),
        (build_mutant(error=1e-10), {"known": ["triangle"], "lost_digits": ["triangle"]}),
        (build_mutant(error=0), {"fixed": ["triangle"]}),
        (build_mutant(error=1), {"new": ["triangle"], "lost_digits": ["triangle"]}),
        (build_mutant("linear"), {"new": ["three"], "fixed": ["triangle"], "lost_digits": ["three"]}),
        (build_mutant(new_scores=None), {"new": CASES}),
        (solve_linear_only, {"new": CASES[1:], "no_longer_judged": CASES[1:]}),
    ],
)
def test_changes_are_classified(baseline, implementation, expected):
    audit = kpca_audit.check(implementation, cases=CASES, baseline=baseline)
    assert {name: cases for name, cases in audit.data["baseline"].items() if cases} == expected
    failure_count = int(ElementTree.fromstring(audit.attachments["junit.xml"])[0].get("failures"))
    assert (audit.exit_status, failure_count) == (int("new" in expected), len(expected.get("new", [])))


def test_narrower_selection_is_not_lost_coverage(baseline):
    assert kpca_audit.check(solve_linear_only, cases="three", baseline=baseline).exit_status == 0


def test_known_failure_does_not_hide_failure_of_another_check(tmp_path):
    def solve(problem, score_factor=1):
        answer = build_mutant(error=1)(problem)
        return replace(answer, scores=answer.scores * score_factor, new_scores=answer.new_scores * score_factor)

    write_baseline(kpca_audit.check(solve, cases="triangle"), tmp_path)
    audit = kpca_audit.check(lambda problem: solve(problem, 2), cases="triangle", baseline=tmp_path / "report.json")
    assert audit.data["baseline"]["new"] == ["triangle"]


@pytest.mark.parametrize("has_digest", [True, False])
def test_user_data_is_identified_by_content(tmp_path, has_digest):
    path, report = tmp_path / "points.csv", tmp_path / "report.json"
    np.savetxt(path, np.eye(3) + 0.5, delimiter=",")
    write_baseline(kpca_audit.check(build_mutant(), data=path), tmp_path)
    if not has_digest:
        report.write_text(report.read_text().replace('"digest"', '"unused"'))

    def get_status(implementation=build_mutant(), data=path, **options):  # noqa: B008
        return kpca_audit.check(implementation, data=data, baseline=report, **options).exit_status

    assert [get_status(), get_status(gamma=2), get_status(None, command="false")] == [0, 1, 1]
    (tmp_path / "renamed.csv").write_text(path.read_text())
    assert get_status(data=tmp_path / "renamed.csv") == (0 if has_digest else 1)
    np.savetxt(path, 2 * np.eye(3) + 0.5, delimiter=",")
    assert get_status() == 1


def test_removed_recording_is_lost_coverage(tmp_path):
    request = {"problem": "eigen", "matrix": [[2]], "components": 1}
    lines = [json.dumps({"id": name, "request": request, "answer": {"eigenvalues": [2]}}) for name in ("a", "b")]
    path = tmp_path / "answers.jsonl"
    path.write_text("\n".join(lines))
    kpca_audit.check(answers=path).write(tmp_path)
    statuses = [kpca_audit.check(answers=path, baseline=tmp_path / "report.json").exit_status]
    path.write_text(lines[0])
    statuses.append(kpca_audit.check(answers=path, baseline=tmp_path / "report.json").exit_status)
    assert statuses == [0, 1]
