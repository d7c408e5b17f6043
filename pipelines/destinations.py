"""Where a command may write its result."""

import os
from fnmatch import fnmatch
from pathlib import Path

from data_schemas.errors import InputError
from pipelines.project import Project
from pipelines.project_file import FILE_NAME


def open_project(directory: Path, out: Path | None) -> Project:
    """The project, once it is clear that writing `out` can succeed and will destroy nothing."""
    project = Project.open(directory)
    if out:
        target = out.parent.resolve() / out.name
        existing = next(folder for folder in target.parents if folder.exists())
        if out.is_dir() or not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"--out {out} cannot be written. Name a file in a folder that you may write to.")
        if target.is_relative_to(project.store) or _is_input(project, target):
            raise InputError(f"--out {out} is part of the project's store or input. Choose another name.")
    return project


def _is_input(project: Project, path: Path) -> bool:
    """Whether the project reads this file, or would once it exists."""
    settings = project.settings
    named = [*settings.data.files, settings.districts.file, FILE_NAME]
    named += [settings.data.crop] if isinstance(settings.data.crop, str) else []
    named += [name for covariate in settings.covariates.values() for name in covariate.files]
    patterns = [(project.directory / Path(name).expanduser()).resolve() for name in named if name]
    return any(path.resolve().is_relative_to(pattern) or fnmatch(str(path), str(pattern)) for pattern in patterns)
