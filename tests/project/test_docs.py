"""Runs the examples of each page in order, in an empty directory, and checks its links."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("forked_workers")

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(
    r"(?:`(?P<file>[\w.-]+)`:\n\n)?^```(?P<language>\w+)\n(?P<code>.*?)^```", re.DOTALL | re.MULTILINE
)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, call_cli, tmp_path, monkeypatch):
    """A line that ends in `# exits with N` must exit with status N."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__main__"}  # later blocks build on earlier ones

    def run_command(line):
        program, *arguments = command = shlex.split(line, comments=True)
        if program == "kpca-audit":
            process = call_cli(*arguments)
        else:
            process = subprocess.run(command, capture_output=True, text=True)
        expected_status = int(match[1]) if (match := re.search(r"# exits with (\d)", line)) else 0
        assert process.returncode == expected_status, f"{line}\n{process.stdout}\n{process.stderr}"

    for block in CODE_BLOCK_PATTERN.finditer(page.read_text()):
        language, code = block["language"], block["code"]
        file_comment = re.match(r"# file: (\S+)", code)
        if file := file_comment[1] if file_comment else block["file"] if language in ("toml", "csv", "json") else None:
            (tmp_path / file).write_text(code)
        elif language == "python":
            exec(code, namespace)
        elif language == "sh":
            for line in re.findall(r"^(?:kpca-audit|pytest) .*", code.replace("\\\n", " "), re.MULTILINE):
                run_command(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
