"""Bringing a project's copy of its source up to date."""

from pathlib import Path

from pipelines.project import Project
from pipelines.store.files import fingerprint


def poll(project: Project) -> tuple[list[Path], Path | None]:
    """The files fetched so far, and the boundaries if the source has them."""
    source = project.settings.source
    address = source.url or source.dhis2
    folder = project.store / "downloads" / fingerprint([address, source.data_element, source.level])
    if source.url:
        from pipelines.sources.dated_files import fetch_dated_files

        return fetch_dated_files(source, folder), None
    if source.dhis2:
        from pipelines.sources.dhis2 import fetch_dhis2

        table, boundaries = fetch_dhis2(source, project.settings.data.week_start or "monday", folder)
        return [table], boundaries
    return [], None
