"""Records from one or more tables as arrays over (period, place)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from data_schemas.calendars import DAY, STANDARD
from data_schemas.errors import InputError, listing
from data_schemas.input_settings import DataSettings
from data_schemas.limits import check_limit
from data_schemas.periods import Step
from data_schemas.timeline import Timeline
from pipelines.readers.reading import Findings
from pipelines.readers.tables.absence import settle_absent
from pipelines.readers.tables.records import UNNAMED, Records


@dataclass(frozen=True)
class Panel:
    places: pd.DataFrame
    first: int
    values: np.ndarray
    covariates: dict[str, np.ndarray]

    def at(self, ids: list[str]) -> "Panel":
        """Only these places, in this order. Those that it lacks have no values."""
        columns = self.places.index.get_indexer(ids)

        def take(array: np.ndarray) -> np.ndarray:
            return np.where(columns >= 0, array[:, columns], np.nan)

        covariates = {name: take(array) for name, array in self.covariates.items()}
        return Panel(self.places.reindex(ids), self.first, take(self.values), covariates)


def timelines(tables: list[Records], data: DataSettings, findings: Findings) -> tuple[Timeline, Timeline]:
    """The axis that the table's times lie on, and the one to store: counts are labelled by their first day."""
    source, counts = tables[0].table.source, tables[0].kind == "cases"
    labels = np.unique(np.concatenate([pd.unique(records.seconds) for records in tables]))
    steps = {records.step: records.table.source for records in tables if records.step}
    if len(steps) > 1:
        raise InputError(" and ".join(f"{where} has periods of {step}" for step, where in steps.items()) + ". Use one.")
    step = next(iter(steps), None) or (Step.parse(data.step) if data.step else None)
    if step is None and len(labels) == 1:
        step = Step(seconds=DAY)
        findings.note(f"A single date does not show its step, so it is taken as {step} (data.step).")
    side = "start" if steps else data.time_label or ("end" if tables[0].ends else "start" if counts else None)
    timeline = Timeline.through(labels, STANDARD, source, step=step, side=side)
    if (
        side == "end"
        and not (labels % DAY).any()
        and timeline.step.seconds >= DAY
        and (counts or timeline.step.days > 1)
    ):
        timeline = replace(timeline, start=timeline.start + DAY)  # A week that ends on Saturday includes Saturday.
    if not steps and not data.time_label and not timeline.step.months and timeline.step.days != 1:
        findings.note(f"Each time is taken to mark the {timeline.side} of its period (data.time_label).")
    if not counts:
        return timeline, timeline
    step = replace(timeline.step, anchor="day")
    return timeline, Timeline.through(np.array([timeline.start]), STANDARD, source, step=step, side="start")


def assemble(
    tables: list[Records], ids: dict[str, str], axes: tuple[Timeline, Timeline], data: DataSettings, findings: Findings
) -> Panel:
    """`ids` gives each spelling of a place its id. A later table overrides an earlier one."""
    own, stored = axes
    offset = int(stored.slots(own.bounds(np.array([0]))[:, 0])[0]) if own != stored else 0
    known = pd.concat([records.places for records in tables])
    places = known.groupby(known.index.map(ids), sort=False).first()
    _check_positions(known, ids, tables[0].table.source)
    slots = []
    for records in tables:
        codes, labels = pd.factorize(records.seconds)
        own.check_part(np.sort(labels), records.table.source, stated=bool(data.step or records.step))
        slots.append(own.slots(labels)[codes] + offset)
    first, last = min(int(each.min()) for each in slots), max(int(each.max()) for each in slots)
    names = list(dict.fromkeys(name for records in tables for name in records.covariates))
    shape = (last - first + 1, len(places))
    span = f"{tables[0].table.source}, from {stored.spell(first)} to {stored.spell(last)}"
    check_limit("values in a table", shape[0] * shape[1] * (1 + len(names)), span, "Look for a mistyped date.")
    values, present = np.full(shape, np.nan), np.zeros(shape, bool)
    covariates = {name: np.full(shape, np.nan, np.float32) for name in names}
    for records, rows in zip(tables, slots, strict=True):
        columns = places.index.get_indexer(records.places.index.map(ids))
        cells = (rows - first) * shape[1] + columns[records.place]
        _check_repeats(records, cells, stored, rows, findings)
        if data.absent_rows == "zero":  # A row that a later export no longer has was revised to zero.
            present[rows.min() - first : rows.max() - first + 1, columns] = False
        present.flat[cells] = True
        known_now = np.isfinite(records.values)
        earlier = values.flat[cells[known_now]]
        revised = np.abs(earlier - records.values[known_now]) > 0
        _check_revision(records, tables, revised[np.isfinite(earlier)])
        findings.count("Values revised by a later file", revised.sum())
        for target, source in [(values, records.values), *((covariates[n], v) for n, v in records.covariates.items())]:
            target.flat[cells[np.isfinite(source)]] = source[np.isfinite(source)]
    settle_absent(values, present, tables[0], data, findings)
    return Panel(places, first, values, covariates)


def _check_repeats(records: Records, cells: np.ndarray, axis: Timeline, slots: np.ndarray, findings: Findings) -> None:
    rows = np.flatnonzero(np.isfinite(records.values))
    rows = rows[np.argsort(cells[rows], kind="stable")]
    repeated = np.diff(cells[rows]) == 0
    conflicts = np.flatnonzero(repeated & (np.diff(records.values[rows]) != 0))
    if len(conflicts):
        one, other = rows[conflicts[0] : conflicts[0] + 2]
        lines = records.table.cells.index
        place = records.places.index[records.place[one]]
        raise InputError(
            f'{records.table.source}, rows {lines[one]} and {lines[other]}: "{place}" '
            f"has both {records.values[one]:.10g} and {records.values[other]:.10g} for {axis.spell(slots[one])} "
            f"({len(conflicts):,} such conflicts). Keep one row for each place and period, summing any that are split "
            "by age or sex; if they are different places, name the column that tells them apart in data.place_column."
        )
    findings.count("Repeated rows read once", repeated.sum())


def _check_revision(records: Records, tables: list[Records], revised: np.ndarray) -> None:
    """Sheets of one workbook, or tables that name no place, may well be about different things."""
    sheets = sum(other.path == records.path for other in tables)
    unnamed = records.places.index.tolist() == [UNNAMED]
    if revised.any() and (sheets > 1 or unnamed) and revised.mean() > 0.5:
        raise InputError(
            f"{records.table.source} and another table give different values for the same places and periods. "
            "Add a column that names each row's place, or keep only the table that you want."
        )


def _check_positions(known: pd.DataFrame, ids: dict[str, str], source: str) -> None:
    """Two networks may use one id. A gauge that is moved stays within some 10 km."""
    if "lon" in known:
        positions = known[["lon", "lat"]].groupby(known.index.map(ids))
        moved = (positions.max() - positions.min()).max(axis=1) > 0.1
        if moved.any():
            raise InputError(
                f"{source} and the other tables put {listing(moved.index[moved])} in different places. "
                "Give each gauge its own id."
            )
