"""How findings are worded and arranged."""

import re

import numpy as np
import pytest

import kpca_audit
from kpca_audit.reporting.document import Document, Heading
from kpca_audit.reporting.terminal import render_text

pytestmark = pytest.mark.usefixtures("forked_workers")


def test_error_and_tolerance_are_in_the_units_of_the_matrix():
    matrix = np.diag([3e-20, 2e-20, 1e-20, 0])
    detail = kpca_audit.verify_eigenpairs(matrix, [3e-20, 2.5e-20]).detail
    error, tolerance = map(float, re.search(r"is (\S+), and the tolerance is (\S+)", detail).groups())
    assert error == 5e-21
    assert tolerance == pytest.approx(50 * 2 * 2.0**-52 * 3e-20, rel=0.01, abs=0)


def test_findings_precede_the_grid_and_the_terminal_has_whole_causes():
    report = kpca_audit.run("ix", "numpy", cases=["scaled", "offset-three"])
    assert [block.text for block in report.body if isinstance(block, Heading)][:2] == ["Findings", "Grid"]
    assert "as the textbook method does: " in report.headline[0]
    terminal = " ".join(render_text(Document("", (), report.summary)).split())
    assert all(result.cause in terminal for result in report.results if result.cause and "similar" not in result.cause)


def test_report_displays_in_a_notebook_with_its_text_escaped():
    frame = kpca_audit.check(lambda problem: 1 / 0, matrix=[[1.0]])._repr_html_()
    assert frame.startswith("<iframe sandbox=")
    assert (frame.count("<"), frame.count("&amp;lt;lambda&amp;gt;") > 0) == (2, True)
    assert "three" in kpca_audit.catalogue(cases="three")._repr_html_()


def test_labels_and_answers_may_be_arrays():
    points = np.random.default_rng(0).normal(size=(40, 3))
    labels = np.repeat(["a", "b"], 20)
    assert kpca_audit.compare(points, label=labels, methods=["pca"], jobs=1).exit_status == 0
    assert "--label" not in kpca_audit.check("numpy", data=points, label=labels).results[0].replay
    with pytest.raises(kpca_audit.InputError, match="label has 39 entries"):
        kpca_audit.sweep(points, label=labels[1:])
    solution = kpca_audit.oracle(points, kernel="linear", new_points=points[:2] / 2, label=labels)
    outputs = {"vectors": np.asarray(solution.scores), "new_scores": np.asarray(solution.new_scores)}
    assert kpca_audit.verify(data=points, kernel="linear", new_points=points[:2] / 2, **outputs).exit_status == 0
