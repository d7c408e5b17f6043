"""Telling what a covariate's files are, and reading them onto the project's sites and steps."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from data_schemas.calendars import spell
from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.settings import Settings
from data_schemas.units import names_rain
from pipelines.covariates.ahead import ahead, catalogue_of, files_by_issue
from pipelines.covariates.cells import Cells
from pipelines.covariates.covariate import Covariate
from pipelines.covariates.roles import role_of, timeless
from pipelines.covariates.run_times import run_times
from pipelines.covariates.runs import Runs
from pipelines.covariates.sites import Averaging, Sites
from pipelines.covariates.steps import on_project, past
from pipelines.readers.coordinate_systems import Region
from pipelines.readers.fill_values import without_codes
from pipelines.readers.grids.files import NAMELESS, is_rain
from pipelines.readers.grids.grid_file import GridFile, opener
from pipelines.readers.grids.meaning import attributes_of
from pipelines.readers.grids.reader import read_grids
from pipelines.readers.inputs import is_grid
from pipelines.readers.reading import Findings, Reading, described
from pipelines.store.manifest import Manifest


@dataclass(frozen=True)
class CovariateReader:
    """Each way of reading returns the reading, and a few words on what the files were taken for."""

    covariate: Covariate
    sites: Sites
    own: Manifest
    findings: Findings
    cleanup: ExitStack

    @property
    def path(self) -> Path:
        return next(iter(self.covariate.stamps))

    def read(self, memo: dict[str, Any]) -> tuple[Reading, str]:
        """`memo` is that of the last reading with these settings, if there was one."""
        data, grids = self.covariate.settings.for_reader(), [is_grid(path) for path in self.covariate.stamps]
        if not any(grids):
            return self._gauges(data)
        if not all(grids):
            raise InputError(f"{self.path}: some of the files are grids and some are tables. Narrow data.files.")
        with closing(GridFile(self.path, data, None, Findings(), timeless)) as file:
            role = self.covariate.settings.role or role_of(file, list(self.covariate.stamps), data)
            region = self.sites.surroundings(self._cells(file.layout, file.space), self.path)
            rain = names_rain(data.variable or self.covariate.name) if file.name in NAMELESS else is_rain(file.field)
        data = data.model_copy(update={"kind": data.kind or ("precipitation" if rain else "other")})
        if role == "static":
            return self._static(data, region)
        if role == "past":
            return self._past(data, region, memo if "timeline" in memo else {})
        return self._ahead(data, region, memo if "running" in memo else {})

    def _static(self, data: DataSettings, region: Region) -> tuple[Reading, str]:
        if len(self.covariate.stamps) > 1:
            raise InputError(f"{self.path}: a static covariate is one file. Merge them, or narrow data.files.")
        file = opener(data, region, self.findings, self.cleanup, timeless)(self.path)
        values = without_codes(file.valid(np.array([0]), self.findings), data.missing_values, self.findings)
        values = self._averaging(file.layout, file.space)(values).reshape(self.own.form.shape).astype(np.float32)
        _, attributes = described("other", file.name, attributes_of(file, data))
        reading = on_project(self.own, {}, lambda _: {})
        reading.layout[self.covariate.name] = (reading.space, values, attributes)
        return reading, f'a static grid of "{file.name}"'

    def _past(self, data: DataSettings, region: Region, memo: dict[str, Any]) -> tuple[Reading, str]:
        stamps = self.covariate.stamps
        with closing(GridFile(self.path, data, region, Findings())) as file:
            previous = (memo, file.layout) if memo.get("space") == list(file.space) else None
        source = read_grids(stamps, data, region, self.findings, self.cleanup, previous)
        return self._on_steps(source, self._averaging(source.layout, source.space), "a past grid")

    def _gauges(self, data: DataSettings) -> tuple[Reading, str]:
        from pipelines.readers.tables.reader import read_tables

        if self.covariate.settings.role not in (None, "past"):
            raise InputError(f"{self.path} is a table, with no issue time, and is read as past. Leave data.role out.")
        source = read_tables(list(self.covariate.stamps), Settings(data=data), None, None, self.findings)
        if "lon" not in source.layout.coords:
            raise InputError(
                f"{self.path} is not a table of gauges with lon and lat, or with x and y and data.crs. "
                "Add those; make values by district a column of the main table."
            )
        averaging = self.sites.from_gauges(source.layout["lon"].values, source.layout["lat"].values, self.path)
        return self._on_steps(source, averaging, f"{len(set(averaging.weights.indices))} of {source.shape[0]} gauges")

    def _on_steps(self, source: Reading, averaging: Averaging, what: str) -> tuple[Reading, str]:
        timeline = source.timeline
        self._check_calendar(timeline.calendar)
        span = f"every {timeline.step} from {timeline.spell(source.first)} to {timeline.spell(source.last)}"
        return past(self.covariate.name, source, averaging, self.own), f"{what} of {source.variable}, {span}"

    def _ahead(self, data: DataSettings, region: Region, memo: dict[str, Any]) -> tuple[Reading, str]:
        covariate, open_file = self.covariate, opener(data, region, self.findings, self.cleanup, run_times)
        catalogue = catalogue_of(covariate.stamps, open_file, memo.get("files", {}))
        sample, files = open_file(self.path), files_by_issue(catalogue)
        self._check_calendar(sample.times.calendar)
        runs = Runs(files, open_file, sample, self._averaging(sample.layout, sample.space), data, self.findings)
        reading = ahead(covariate.name, runs, self.own, covariate.leads, covariate.settings.delay, catalogue, memo)
        first, last = (spell(issued, sample.times.calendar) for issued in (min(files), max(files)))
        issued = f"{len(files):,} runs issued from {first} to {last}" if len(files) > 1 else f"the run of {first}"
        return reading, f'"{sample.name}" known ahead, from {issued}'

    def _cells(self, layout: xr.Dataset, space: tuple[str, ...]) -> Cells:
        return Cells.of(layout, space, self.path, "data.crs")

    def _averaging(self, layout: xr.Dataset, space: tuple[str, ...]) -> Averaging:
        return self.sites.from_grid(self._cells(layout, space), self.path)

    def _check_calendar(self, calendar: str) -> None:
        if calendar != (ours := self.own.form.timeline.calendar):
            raise InputError(f"{self.path} has the {calendar} calendar, and the project the {ours} one. Convert it.")
