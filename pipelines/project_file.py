"""fieldcast.toml as plain TOML, and the check of the project's format that comes before anything else is read.

Nothing heavy is imported, so that a query can afford the check.
"""

import os
import tomllib
from pathlib import Path
from typing import Any

from data_schemas.errors import InputError
from data_schemas.forecasts import FORMAT_VERSION

FILE_NAME = "fieldcast.toml"


class NewerFormatError(InputError):
    pass


def located(directory: Path, name: str) -> Path:
    """The file that a setting of the project in `directory` names."""
    return Path(os.path.normpath(os.path.join(directory, os.path.expanduser(name))))  # noqa: PTH111, PTH118


def read_sections(directory: Path) -> dict[str, Any]:
    """The sections of the project's settings, unless a newer Fieldcast wrote the project."""
    path = Path(directory) / FILE_NAME
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} does not exist. Make a project with: fieldcast init {path.parent} FILE...") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}. Correct it, and save it as UTF-8.") from None
    stated = content.pop("format", 1)
    if type(stated) is not int or stated < 1:
        raise InputError(f"{path}: format must be a whole number, as Fieldcast wrote it. Put that number back.")
    if stated > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path}: the project has format {stated}, from a newer Fieldcast, and this one reads up to format "
            f"{FORMAT_VERSION}. Upgrade Fieldcast. Nothing was changed."
        )
    return content


def check_format(directory: Path) -> None:
    """For work that needs no settings, or has them already: any other fault in the file is left to those who do."""
    try:
        read_sections(directory)
    except NewerFormatError:
        raise
    except InputError:
        return
