"""What a user's installation relies on. .ci/check_install.py tries real ones."""

import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PACKAGES = ("data_schemas", "forecasting", "pipelines", "fieldcast")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LOADED_BY_OTHERS = {"bokeh", "pint", "rioxarray", "zarr"}  # the viewer's scripts, cf-xarray's units, xarray's engines


def requirements(*lists):
    return {canonicalize_name(each.name): each.specifier for lines in lists for each in map(Requirement, lines)}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from (name.partition(".")[0] for name in names)


def test_the_dependencies_are_exactly_what_the_source_imports():
    files = [path for folder in (*PACKAGES, "deploy") for path in (ROOT / folder).rglob("*.py")]
    modules = {name for path in files for name in imported_by(path)} - {*PACKAGES, *sys.stdlib_module_names}
    owners = packages_distributions()
    used = {canonicalize_name(owners[name][0]) for name in modules}
    assert used | LOADED_BY_OTHERS == set(requirements(PROJECT["dependencies"]))


def test_the_lock_file_satisfies_the_dependencies():
    pins = (line.split("==") for line in (ROOT / "requirements.lock").read_text().split())
    locked, extras = {canonicalize_name(name): version for name, version in pins}, PROJECT["optional-dependencies"]
    for name, allowed in requirements(PROJECT["dependencies"], extras["grib"], extras["s3"], extras["dev"]).items():
        assert locked[name] in allowed, name


def python_in(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("own", ["{}.py", "{}/__init__.py", "{}/notes.txt"])
def test_a_users_own_files_do_not_hide_the_packages(tmp_path, own):
    for path in (tmp_path / own.format(name) for name in PACKAGES[:-1]):
        path.parent.mkdir(exist_ok=True)
        path.write_text("raise SystemExit('not ours')")
    done = python_in(tmp_path, "-c", "import fieldcast.cli, forecasting; print(forecasting.__file__)")
    assert done.returncode == 0 and not Path(done.stdout).is_relative_to(tmp_path), done.stderr


def test_a_users_module_that_has_taken_a_name_is_named(tmp_path):
    (tmp_path / "pipelines.py").touch()
    message = python_in(tmp_path, "-c", "import pipelines, fieldcast").stderr.splitlines()[-1]
    assert str(tmp_path / "pipelines.py") in message and "Rename" in message
