"""Calibrated forecast maps and coherent samples for rain and disease data.

`fit` makes a model from a DataArray or a DataFrame, and `open` takes up a project's folder.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

import fieldcast.siblings  # noqa: F401

# isort: split
from data_schemas.errors import InputError

if TYPE_CHECKING:
    from fieldcast.api import Forecast, Project, Selection, fit, summarise
    from fieldcast.api import open as open

# Without `open`, which a star import would put in the place of Python's own.
__all__ = ["Forecast", "InputError", "Project", "Selection", "fit", "summarise"]

# By default torch's threads spin while they wait, which makes small steps 20 times slower on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def __getattr__(name: str) -> Any:
    """The command line imports this package too, and must start without xarray."""
    if name not in __dir__():
        raise AttributeError(f"module 'fieldcast' has no attribute {name!r}")
    return getattr(import_module("fieldcast.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "open"]
