import csv
import errno
import json
import shlex
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from kpca_audit.reporting import terminal
from kpca_audit.reporting.document import (
    Bullets,
    Cell,
    Code,
    CollapsibleSection,
    Document,
    Finding,
    Heading,
    Paragraph,
    Table,
)
from kpca_audit.reporting.figures import escape_label, render_figure
from kpca_audit.reporting.report import Report
from kpca_audit.utils.text import format_command, format_csv
from kpca_cases.errors import InputError

MARKUP_TEXT = "<img src=x onerror=alert(1)> [a](http://b) ``` $\\frac$ | \x1b[2J\n# x"
MINIMAL_REPORT = Report(command="run", title="Title", headline=["Fine."], attachments={"scores.csv": "1,2\n"})


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_user_text_is_escaped_in_every_format(tmp_path):
    figure = render_figure("plot", MARKUP_TEXT, lambda figure: figure.suptitle(escape_label(MARKUP_TEXT)))
    inner_blocks = [
        Paragraph(MARKUP_TEXT),
        Bullets([MARKUP_TEXT]),
        Table([MARKUP_TEXT], [[Cell(MARKUP_TEXT, "bad", "a")], [MARKUP_TEXT]], MARKUP_TEXT),
        figure,
    ]
    blocks = [
        Heading(MARKUP_TEXT),
        Finding(
            "a", MARKUP_TEXT, "bad", MARKUP_TEXT, [CollapsibleSection(MARKUP_TEXT, inner_blocks), *inner_blocks[:3]]
        ),
    ]
    report = Report(
        command="run", title=MARKUP_TEXT, headline=[MARKUP_TEXT], summary=blocks, body=blocks, data={"x": [1e999]}
    )
    report.write(tmp_path)
    page, markdown = ((tmp_path / name).read_text() for name in ("report.html", "report.md"))
    assert "<img src=x" not in page + markdown
    assert "\x1b" not in page + markdown + terminal.render_text(Document(report.title, report.headline, report.summary))
    assert "\n# x" not in markdown
    assert "$\\frac$" in "".join(ElementTree.fromstring(figure.svg).itertext())
    assert json.loads((tmp_path / "report.json").read_text())["x"] == [None]


def test_code_cannot_close_its_fence(tmp_path):
    replace(MINIMAL_REPORT, body=[Code("```\n<b>")]).write(tmp_path)
    assert "````\n```\n<b>\n````" in (tmp_path / "report.md").read_text()


def test_commands_and_csv_formulas_are_escaped():
    assert shlex.split(format_command("check", "a b; $(c)'")) == ["kpca-audit", "check", "a b; $(c)'"]
    assert next(csv.reader([format_csv([["=1+1", "@a", "-1", -2.5]])])) == ["'=1+1", "'@a", "-1", "-2.5"]


@pytest.mark.parametrize("name", ["report.md", "report.json", "report.html", "scores.csv"])
def test_foreign_file_is_never_replaced(tmp_path, name):
    MINIMAL_REPORT.write(tmp_path)
    (tmp_path / name).write_text("my notes")
    original_files = read_directory(tmp_path)
    with pytest.raises(InputError, match=f"{name} was not written by"):
        MINIMAL_REPORT.write(tmp_path)
    assert read_directory(tmp_path) == original_files


def test_generated_files_are_replaced_and_obsolete_figures_deleted(tmp_path):
    (tmp_path / "user.svg").write_text("<svg/>")
    replace(MINIMAL_REPORT, body=[render_figure("old", "", lambda figure: None)]).write(tmp_path)
    replace(MINIMAL_REPORT, attachments={"scores.csv": "3,4\n"}).write(tmp_path)
    assert [path.name for path in tmp_path.glob("*.svg")] == ["user.svg"]
    assert (tmp_path / "scores.csv").read_text() == "3,4\n"


def test_full_disk_preserves_previous_report(tmp_path, monkeypatch):
    MINIMAL_REPORT.write(tmp_path)
    original_files, write_bytes = read_directory(tmp_path), Path.write_bytes

    def write_until_disk_full(path, content):
        write_bytes(path, content[:10])
        if path.name == "report.json":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_disk_full)
    with pytest.raises(InputError, match="No space left"):
        replace(MINIMAL_REPORT, title="Another").write(tmp_path)
    assert read_directory(tmp_path) == original_files
