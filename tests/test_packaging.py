import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PACKAGES = [ROOT / folder for folder in SETTINGS["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
REQUIRED = [Requirement(line) for line in SETTINGS["project"]["dependencies"]]
EXTRAS = {name: list(map(Requirement, lines)) for name, lines in SETTINGS["project"]["optional-dependencies"].items()}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_third_party_import_is_declared():
    for_users = [requirement for name in EXTRAS.keys() - {"test", "dev"} for requirement in EXTRAS[name]]
    declared = {canonicalize_name(requirement.name) for requirement in [*REQUIRED, *for_users]}
    known, providers = sys.stdlib_module_names | {package.name for package in PACKAGES}, packages_distributions()
    users = {name: path for package in PACKAGES for path in package.rglob("*.py") for name in imported_packages(path)}
    assert {"numba", "sklearn"} <= users.keys()
    undeclared = {
        name: path
        for name, path in users.items()
        if name not in known and declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    }
    assert not undeclared


def test_a_version_of_requests_that_warns_is_ruled_out():
    (bound,) = [requirement.specifier for requirement in REQUIRED if requirement.name == "requests"]
    assert "2.32.5" not in bound
