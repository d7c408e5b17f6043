"""From a project's input files to a `Reading`, by way of the reader for their kind."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from data_schemas.errors import InputError
from data_schemas.input_settings import WEEKDAYS
from data_schemas.periods import Step
from pipelines.project import Project
from pipelines.readers.aggregation import aggregated
from pipelines.readers.coordinate_systems import Region
from pipelines.readers.inputs import is_grid
from pipelines.readers.reading import Findings, Reading


def read_inputs(
    project: Project,
    stamps: dict[Path, str],
    boundaries: Path | None,
    findings: Findings,
    cleanup: ExitStack,
    previous: tuple[dict[str, Any], xr.Dataset] | None,
) -> Reading:
    """Files stay open until `cleanup` ends. `previous` is the memo and layout of the last reading, if still valid."""
    data = project.settings.data
    grids = [path for path in stamps if is_grid(path)]
    if 0 < len(grids) < len(stamps):
        table = next(path for path in stamps if not is_grid(path))
        raise InputError(f"{grids[0]} is a grid and {table} is a table. A project reads one kind: narrow data.files.")
    region = Region.to_keep(data, project.directory)
    if grids:
        from pipelines.readers.grids.reader import read_grids

        if boundaries:
            raise InputError(f"{boundaries}: districts go with a table. To cut a grid to them, set data.crop instead.")
        reading = read_grids(stamps, data, region, findings, cleanup, previous)
    else:
        from pipelines.readers.tables.reader import read_tables

        reading = read_tables(list(stamps), project.settings, boundaries, region, findings)
    if data.provisional:
        findings.note(f"The newest {data.provisional} periods are provisional and left out (data.provisional).")
        reading = replace(reading, last=reading.last - data.provisional)
    if data.aggregate and reading.last >= reading.first:
        reading = aggregated(reading, Step.parse(data.aggregate), WEEKDAYS.index(data.week_start or "monday"))
    return reading
