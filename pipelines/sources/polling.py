"""Bringing a project's copy of its source up to date."""

from itertools import takewhile
from pathlib import Path

from data_schemas.calendars import DAY
from data_schemas.named_times import named_span
from data_schemas.periods import Step
from pipelines.project import Project
from pipelines.readers.inputs import is_grid
from pipelines.store.files import fingerprint


def poll(project: Project) -> tuple[list[Path], Path | None]:
    """The files fetched so far, and the boundaries if the source has them."""
    source = project.settings.source
    folder = project.store / "downloads" / fingerprint([source.address, source.data_element, source.level])
    if source.url:
        from pipelines.sources.dated_files import fetch_dated_files

        return fetch_dated_files(source, folder), None
    if source.dhis2:
        from pipelines.sources.dhis2 import fetch_dhis2

        table, boundaries = fetch_dhis2(source, project.settings.data.week_start or "monday", folder)
        return [table], boundaries
    return [], None


def remove_old_downloads(project: Project, stored: list[Path]) -> None:
    """Apply source.keep to dated files that have been ingested. Tables are read whole each time, so they all stay."""
    source, data = project.settings.source, project.settings.data
    unsettled = source.revisit + data.provisional + 1
    if not source.keep or len(stored) <= unsettled or not is_grid(stored[0]):
        return
    # A period of data.aggregate is worked out again from all its files when one of them is revised.
    days = Step.parse(source.keep).days + (2 * Step.parse(data.aggregate).days if data.aggregate else 0)
    oldest = _date_of(stored[-unsettled]) - days * DAY
    for path in takewhile(lambda path: _date_of(path) < oldest, stored):
        path.unlink()


def _date_of(path: Path) -> int:
    return named_span(path.name.partition("_")[0])[0]
