"""The projects that are served, and the one forecast that a request names. No name from a request becomes a path."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import fastapi
from fastapi import Depends, HTTPException, Request

from data_schemas.errors import InputError
from pipelines.estimates.file import open_forecast
from pipelines.estimates.published import Published, published_path
from pipelines.forecast import forecasts_of
from pipelines.project import Project
from pipelines.project_file import check_format

_ID = re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)_([0-9a-f]{16})", re.ASCII)


def open_projects(directories: list[Path]) -> dict[str, Project]:
    """By the names of their folders."""
    projects: dict[str, Project] = {}
    for directory in directories:
        project = Project.open(directory)
        name = project.directory.name if directory.name in ("", "..") else directory.name
        if projects.setdefault(name, project).directory != project.directory:
            raise InputError(
                f'{projects[name].directory} and {project.directory} would both be served as "{name}". '
                "Rename one, or serve a symbolic link to it."
            )
    return projects


def origin_of(path: Path) -> str:
    """As the file's own attribute spells it, without opening the file."""
    return _ID.sub(r"\1-\2-\3T\4:\5:\6", path.stem).removesuffix("T00:00:00").removesuffix(":00")


async def _project(
    request: Request, project: Annotated[str, fastapi.Path(description="The name of the project's folder.")]
) -> Project:
    if project not in request.app.state.projects:
        raise HTTPException(404, f'No project "{project[:80]}" is served. /projects lists those that are.')
    served = request.app.state.projects[project]
    check_format(served.directory)  # It may have been upgraded since the service started.
    return served


Served = Annotated[Project, Depends(_project)]


def _issued(
    request: Request,
    project: Served,
    forecast: Annotated[str, fastapi.Path(description="latest, an origin, or a forecast's id.", examples=["latest"])],
) -> Published:
    """Found once for each request: whatever is published meanwhile, the whole answer comes from it."""
    path = _path(project, forecast)
    if path is None or path.resolve().parent != forecasts_of(project).folder.resolve():
        missing = "yet" if forecast == "latest" else f'"{forecast[:80]}", or no longer keeps it'
        raise HTTPException(404, f"The project has no forecast {missing}. Its /forecasts lists those it has.")
    file = open_forecast(path)
    request.state.forecast = file.id
    return Published(project.directory, file)


Forecast = Annotated[Published, Depends(_issued)]


def _path(project: Project, name: str) -> Path | None:
    if found := _ID.fullmatch(name):
        path = forecasts_of(project).path(origin_of(Path(name)), found[7])
        return path if path.exists() else None
    return published_path(project.directory, None if name == "latest" else name)


@lru_cache(maxsize=2)
def remembered(forecast: Published) -> Published:
    """The same forecast as an earlier request left it, so that its model is run once for all their members."""
    return forecast
