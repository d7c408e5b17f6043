"""Where a command's result goes. The project is opened only to check a file: a query that prints does without."""

import os
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING

from data_schemas.errors import InputError
from pipelines.project_file import FILE_NAME
from pipelines.store.files import replacing

if TYPE_CHECKING:
    from pipelines.project import Project


def open_project(directory: Path, out: Path | None, regions: Iterable[Path] = ()) -> "Project":
    """The project, once it is clear that writing `out` can succeed and will destroy nothing."""
    from pipelines.project import Project

    project = Project.open(directory)
    if out:
        target = out.parent.resolve() / out.name
        existing = next(folder for folder in target.parents if folder.exists())
        if out.is_dir() or not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"--out {out} cannot be written. Name a file in a folder that you may write to.")
        if target.is_relative_to(project.store) or _is_input(project, target):
            raise InputError(f"--out {out} is part of the project's store or input. Choose another name.")
        if out.resolve() in map(Path.resolve, regions):
            raise InputError(f"--out {out} is the file of the region. Choose another name.")
    return project


def form_of(out: Path | None, suffixes: dict[str, str]) -> str:
    """The format that the file's name ends in, or a table for the screen."""
    if out and out.suffix.lower() not in suffixes:
        raise InputError(f"--out {out} does not end in {', '.join(suffixes)}. Rename it, or give --format.")
    return suffixes[out.suffix.lower()] if out else "table"


def deliver(content: bytes, out: Path | None) -> str:
    """What to print: the file's name once it is written, or without one the content itself."""
    if out is None:
        return content.decode("utf-8-sig").removesuffix("\n")
    with replacing(out) as partial:
        partial.write_bytes(content)
    return str(out)


def _is_input(project: "Project", path: Path) -> bool:
    """Whether the project reads this file, or would once it exists."""
    settings = project.settings
    named = [*settings.data.files, settings.districts.file, FILE_NAME]
    named += [settings.data.crop] if isinstance(settings.data.crop, str) else []
    named += [name for covariate in settings.covariates.values() for name in covariate.files]
    patterns = [(project.directory / Path(name).expanduser()).resolve() for name in named if name]
    return any(path.resolve().is_relative_to(pattern) or fnmatch(str(path), str(pattern)) for pattern in patterns)
