"""Installs the project with every declared dependency at its lower bound."""

import subprocess
import sys
import tomllib
from pathlib import Path

if __name__ == "__main__":  # doctest collection imports this module
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["test"]
    pins = [requirement.replace(">=", "==") for requirement in requirements]
    subprocess.check_call([sys.executable, "-m", "pip", "install", "-q", "-e", ".", *pins])
