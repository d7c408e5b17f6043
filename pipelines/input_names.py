"""How fieldcast.toml names the input files, so that a project can be moved or copied together with them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomlkit

from data_schemas.errors import InputError
from pipelines.project_file import FILE_NAME, located


def rename_inputs(content: dict[str, Any], rename: Callable[[str], str]) -> None:
    """Change every setting that names input files."""
    data = content.get("data", {})
    for section in (data, *content.get("covariates", {}).values()):
        if (files := section.get("files")) is not None:
            section["files"] = [rename(str(name)) for name in (files if isinstance(files, list | tuple) else [files])]
    for section, key in ((data, "crop"), (content.get("districts", {}), "file")):
        if isinstance(section.get(key), str):
            section[key] = rename(section[key])


def seen_from(directory: Path, typed: str) -> str:
    """Relative if the file lies within the project, or was typed so and the project is within the working folder."""
    if "://" in typed:
        raise InputError("Input must be on this machine. To fetch it from a server, set source.url and source.since.")
    beside = not typed.startswith(("/", "~")) and directory.is_relative_to(Path.cwd())
    path = located(Path.cwd(), typed)
    return os.path.relpath(path, directory) if beside or path.is_relative_to(directory) else str(path)


def rebase_inputs(copy: Path, original: Path) -> None:
    """Let the copy of a project find the inputs that stayed beside the original."""
    path = copy / FILE_NAME
    content = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    rename_inputs(content, lambda name: str(located(original, name)) if name.startswith("../") else name)
    path.write_text(content.as_string(), encoding="utf-8")
