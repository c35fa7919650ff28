"""The files and messages of `init`. These tests need only Python."""

import subprocess

import pytest

import kpca_audit
from kpca_audit.commands.init.languages import LANGUAGES, PROBLEMS


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("language", LANGUAGES)
def test_only_the_first_file_has_a_line_to_replace(language, problem, tmp_path):
    adapter = kpca_audit.init(language, problem=problem, out=tmp_path)
    assert set(adapter.files) == set(tmp_path.iterdir())
    counts = [path.read_bytes().count(b"Call your solver here") for path in adapter.files]
    assert counts == [1] + [0] * (len(counts) - 1)


@pytest.mark.parametrize("directory", ["kpca-adapter", ".", "-my adapter's $HOME {}"])
def test_printed_command_passes_in_a_shell(directory, call_cli, tmp_path):
    process = call_cli("init", "python", f"--out={directory}")
    assert process.returncode == 0
    arguments = process.stdout.splitlines()[-1].strip().removeprefix("kpca-audit")
    command = f"'{LANGUAGES['python'].run_command[0]}' -m kpca_audit {arguments} --cases three"
    assert subprocess.run(command, shell=True, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("language", "name"), [("rust", "Cargo.toml"), ("cpp", "adapter.cpp"), ("cpp", "adapter"), ("r", "placeholder.R")]
)
def test_existing_file_is_kept_and_nothing_is_written(language, name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(kpca_audit.InputError, match=f"{name} already exists"):
        kpca_audit.init(language, out=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fortran"], "unknown language 'fortran'; choose from rust, cpp"),
        (["rust", "--problem", "sparse"], "choose from kpca, eigen"),
        (["rust", "--out", "file/adapter"], "cannot write to file/adapter"),
    ],
)
def test_invalid_arguments_exit_with_2(arguments, message, call_cli, tmp_path):
    (tmp_path / "file").touch()
    process = call_cli("init", *arguments)
    assert process.returncode == 2
    assert message in process.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
