"""Importing this takes the project's other packages from beside this one.

They have common names, and Python looks in a script's own folder first.
"""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

for name in ("data_schemas", "forecasting", "pipelines"):
    spec = PathFinder.find_spec(name, [str(Path(__file__).parents[1])])
    assert spec and spec.origin
    found = sys.modules.setdefault(name, module_from_spec(spec))  # Their __init__.py hold no code.
    if Path(getattr(found, "__file__", None) or "").resolve() != Path(spec.origin).resolve():
        raise ImportError(f"Fieldcast has a package named {name}, and {found} was imported as that. Rename yours.")
