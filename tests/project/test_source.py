"""Static properties of the source: its dependencies, and its independence of problem kinds."""

import ast
import pkgutil
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from kpca_audit.__main__ import main
from kpca_cases.problems import PROBLEM_TYPES

ROOT = Path(__file__).parents[2]
CONFIGURATION = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = [ROOT / path for path in CONFIGURATION["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
REQUIRED_DISTRIBUTIONS = {"numpy", "scikit-learn", "pytest", "pytest-benchmark", "mpmath", "tabulate"}
MPMATH_BACKEND = "gmpy2"
OPTIONAL_DISTRIBUTIONS = {"distributed": "dask", "umap": "umap-learn"}  # by module, since they may not be installed
TEST_PLUGINS = {"pytest-xdist"}
BROWSER_DISTRIBUTION = "playwright"  # installed by tox's browser environment


def parse_requirement_names(requirements):
    return {re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-") for requirement in requirements}


def find_imported_distributions(directories):
    modules = set()
    for path in (path for directory in directories for path in directory.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    modules -= {*sys.stdlib_module_names, *(package.name for package in PACKAGES), "tests"}
    installed = packages_distributions()
    return parse_requirement_names(
        OPTIONAL_DISTRIBUTIONS.get(module) or installed.get(module, [module])[0] for module in modules
    )


def test_dependencies_and_extras_equal_the_imports():
    project = CONFIGURATION["project"]
    runtime = parse_requirement_names(project["dependencies"])
    extras = {name: parse_requirement_names(entries) for name, entries in project["optional-dependencies"].items()}
    test_extra, optional = extras.pop("test"), set().union(*extras.values())
    imported = find_imported_distributions(PACKAGES)
    assert optional <= imported
    assert runtime == (imported - optional) | REQUIRED_DISTRIBUTIONS | {MPMATH_BACKEND}
    test_imports = find_imported_distributions([ROOT / "tests"]) - runtime - optional - {BROWSER_DISTRIBUTION}
    assert test_extra == test_imports | TEST_PLUGINS


def test_console_script_names_the_entry_point():
    assert pkgutil.resolve_name(CONFIGURATION["project"]["scripts"]["kpca-audit"]) is main


def find_kind_branches(source):
    """Return the line numbers that test the class of a problem, or compare a kind with a string literal."""
    class_names = {problem_type.__name__ for problem_type in PROBLEM_TYPES.values()}

    def has_problem_class(node):
        return bool(class_names & set(re.findall(r"\w+", ast.unparse(node))))

    def is_kind(node):
        return bool(re.search(r"(\b|_)kind$|\.problem$|^problem$|['\"]problem['\"][])]$", ast.unparse(node)))

    def has_kind_literal(node):
        return any(isinstance(child, ast.Constant) and child.value in PROBLEM_TYPES for child in ast.walk(node))

    def is_kind_branch(node):
        match node:
            case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, classes]):
                return has_problem_class(classes)
            case ast.MatchClass(cls=pattern_class):
                return has_problem_class(pattern_class)
            case ast.Match(subject=subject, cases=cases):
                return is_kind(subject) and any(has_kind_literal(case.pattern) for case in cases)
            case ast.Compare(left=left, comparators=comparators):
                return any(map(is_kind, [left, *comparators])) and has_kind_literal(node)
        return False

    return [node.lineno for node in ast.walk(ast.parse(source)) if is_kind_branch(node)]


@pytest.mark.parametrize(
    ("source", "is_branch"),
    [
        ("isinstance(problem, EigenProblem | None)", True),
        ("case.problem.kind == 'kpca'", True),
        ("result.problem not in ('eigen',)", True),
        ("options.get('problem') == 'eigen'", True),
        ("match problem:\n    case problems.KernelPCAProblem(): pass", True),
        ("match kind:\n    case 'eigen': pass", True),
        ("isinstance(reference, InvalidProblem)", False),
        ("case.problem.kind == kind", False),
        ("method.key == 'kpca'", False),
    ],
)
def test_kind_branches_are_detected(source, is_branch):
    assert bool(find_kind_branches(source)) == is_branch


def test_only_problem_kinds_package_branches_on_kind():
    package = ROOT / "harness/kpca_audit"
    paths = [path for path in package.rglob("*.py") if not path.is_relative_to(package / "problem_kinds")]
    assert paths
    assert {str(path): lines for path in paths if (lines := find_kind_branches(path.read_bytes()))} == {}
