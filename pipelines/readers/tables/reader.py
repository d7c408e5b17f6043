"""Understanding a set of tables as one panel of districts or stations."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_schemas.errors import InputError
from data_schemas.settings import Settings
from data_schemas.units import names_rain
from pipelines.readers.coordinate_systems import Region
from pipelines.readers.fill_values import without_codes
from pipelines.readers.reading import Findings, Reading, described
from pipelines.readers.tables.amounts import as_new_cases, as_rain
from pipelines.readers.tables.files import read_table_file
from pipelines.readers.tables.joining import join
from pipelines.readers.tables.panel import assemble, timelines
from pipelines.readers.tables.places import common_ids, district_layout, settle_places, station_layout
from pipelines.readers.tables.records import Records, read_records
from pipelines.readers.tables.values import units_of
from pipelines.readers.tables.wide import NoPeriodsError

log = logging.getLogger(__name__)

# A covariate cannot take the name of a coordinate.
RESERVED = {"time", "time_bounds", "bounds", "district", "district_name", "station", "geometry", "crs", "cases"}


def read_tables(
    paths: list[Path], settings: Settings, boundaries: Path | None, region: Region | None, findings: Findings
) -> Reading:
    data, frame = settings.data, None
    if boundaries:
        from pipelines.readers.boundaries import read_boundaries

        frame = read_boundaries(boundaries, data.crs)
    points = frame is not None and bool((frame.geom_type == "Point").all())
    tables = _all_records(paths, settings, points, findings)
    source, kind, label = tables[-1].table.source, tables[0].kind, tables[0].label
    axes = timelines(tables, data, findings)
    timeline = axes[1]

    ids, joined = common_ids(tables, settings.districts.aliases if frame is None else {}), None
    if boundaries:
        known = pd.concat([records.places for records in tables])
        joined = join(known[~known.index.duplicated()], frame, boundaries, settings.districts)
        findings.note(f'Places are joined to "{joined.key}" in {boundaries.name} (districts.id_property).')
        ids |= joined.ids
    panel = settle_places(assemble(tables, ids, axes, data, findings), joined, kind == "cases", source, findings)
    if kind != "cases" and "geometry" not in panel.places and ("lon" in panel.places or "x" in panel.places):
        space, layout = "station", station_layout(panel.places, data.crs, region, source)
        panel = panel.at(layout["station"].values.tolist()) if region else panel
    elif region:
        raise InputError(f"{source}: data.crop is for grids and gauges. Leave districts out with districts.ignore.")
    else:
        space, layout = "district", district_layout(panel.places)

    units = units_of(label, data)
    if kind == "precipitation":
        panel = as_rain(panel, timeline, units, data, source, findings)
    elif kind == "cases":
        panel = as_new_cases(panel, data, source, findings)
    else:
        panel = replace(panel, values=without_codes(panel.values, data.missing_values, findings))
    variable, own = described(kind, label, {"units": units} if units else {})
    arrays, attributes = {variable: panel.values}, {variable: own}
    for heading, values in panel.covariates.items():
        name, own = described("other", heading, {})
        while name in RESERVED or name in arrays or name in layout.variables:
            name += "_covariate"
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        if (lowest < highest).any() or (len(values) == 1 and names_rain(heading)):
            arrays[name], attributes[name] = values, own
        elif np.isfinite(lowest).any():
            layout[name] = (space, lowest, own)
    findings.settled["data.kind"] = kind
    if week_start := findings.settled.get("data.week_start"):
        findings.note(f"Numbered weeks start on {week_start.title()} (data.week_start).")
    if order := findings.settled.get("data.date_order"):
        findings.note(f"Dates are {order} (data.date_order).")

    def read(slots: np.ndarray) -> dict[str, np.ndarray]:
        return {name: values[slots - panel.first] for name, values in arrays.items()}

    last = panel.first + int(np.flatnonzero(np.isfinite(panel.values).any(1)).max(initial=0))
    return Reading(variable, attributes, (space,), layout, timeline, panel.first, last, read)


def _all_records(paths: list[Path], settings: Settings, points: bool, findings: Findings) -> list[Records]:
    """The newest last: by the last period in each table, then by when its file was written."""
    tables = []
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
        log.info("Reading %s", path)
        sheets, skipped = read_table_file(path), []
        for sheet in sheets:
            try:
                if len(sheet.cells):
                    tables.append(read_records(sheet, path, settings, points, findings))
            except NoPeriodsError as error:
                skipped.append((len(sheet.cells), error))
                findings.note(f"{sheet.source} has no periods and is left out.")
        if len(skipped) == len(sheets):
            raise max(skipped, key=lambda pair: pair[0])[1]
    if not tables:
        raise InputError(f"{paths[0]} has no rows of data under its header. Check the export that made it.")
    for records in tables:
        if (records.kind, records.label.casefold()) != (tables[0].kind, tables[0].label.casefold()):
            raise InputError(
                f'{tables[0].table.source} holds "{tables[0].label}" but {records.table.source} holds '
                f'"{records.label}". Give them the same heading, or keep only one.'
            )
    return sorted(tables, key=lambda records: records.seconds.max())
