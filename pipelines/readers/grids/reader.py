"""Understanding a set of grid files, opening only those that are new since the last ingest."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from data_schemas.calendars import DAY
from data_schemas.input_settings import DataSettings
from data_schemas.timeline import Timeline
from pipelines.readers.accumulation import EXPLANATIONS, Accumulation
from pipelines.readers.coordinate_systems import Region
from pipelines.readers.grids.archive import Archive
from pipelines.readers.grids.files import NAMELESS
from pipelines.readers.grids.grid_file import GridFile, Timing
from pipelines.readers.grids.inventory import Inventory, outside
from pipelines.readers.grids.meaning import kind_of, stated_units
from pipelines.readers.grids.time_axis import check_steps, timeline_of
from pipelines.readers.grids.times import read_times
from pipelines.readers.grids.totals import accumulation_of, noise_of
from pipelines.readers.reading import Findings, Reading, described

log = logging.getLogger(__name__)

# How far back from the new slices to look, while it is not yet known whether the values are running totals.
LOOK_BACK = 72


@dataclass(frozen=True)
class Memo:
    """What is carried from one ingest to the next, as JSON."""

    files: dict[str, list]
    slices: int
    checksum: str | None
    """These three are an `Inventory`."""
    timeline: dict[str, Any]
    sure_of_step: bool
    first: int | None
    space: list[str]
    rain: bool
    units: str | None
    names: list[str]
    """The variable and the covariates as the files name them, in the order of `attributes`."""
    attributes: dict[str, dict[str, str]]
    accumulation: Accumulation | None


def read_grids(
    stamps: dict[Path, str],
    data: DataSettings,
    region: Region | None,
    findings: Findings,
    cleanup: ExitStack,
    previous: tuple[dict[str, Any], xr.Dataset] | None,
) -> Reading:
    """`previous` is the last ingest's memo and layout. Slices from files that have since gone are kept."""
    open_file = opener(data, region, findings, cleanup)
    old = Memo(**previous[0]) if previous else None
    known = Inventory(old.files, old.slices, old.checksum) if old else Inventory()
    fresh = known.fresh(stamps)
    log.info("Reading %d of %d files", len(fresh), len(stamps))
    times = {path: open_file(path).times for path in fresh or [next(iter(stamps))]}  # One has to show the unit.
    sample = open_file(min(times, key=lambda path: times[path].labels.min()))
    labels = np.unique(np.concatenate([each.labels for each in times.values()]))
    if old and not (old.sure_of_step and Timeline.from_json(old.timeline).fits(labels).all()):
        return read_grids(stamps, data, region, findings, cleanup, None)
    memo = old or _first_memo(sample, labels, len(stamps), data, findings)
    timeline = Timeline.from_json(memo.timeline)
    check_steps(times, timeline, data)

    inventory, stale = known.updated(stamps, {path: timeline.slots(times[path].labels) for path in fresh}, open_file)
    spans = inventory.spans(list(stamps))
    layout = previous[1] if previous else sample.layout
    space = (memo.space[0], memo.space[1])
    archive = Archive(list(stamps), spans, open_file, timeline, layout, space, data, memo.rain, memo.units)

    found = memo.accumulation
    if memo.rain:
        archive.noise = noise_of(sample, archive)
        if not found and len(stale):
            found = accumulation_of(sample, archive, np.union1d(stale, stale[0] - np.arange(LOOK_BACK)))
        findings.settled.update({"data.accumulation": found} if found else {})
    accumulation = found or "none"
    if accumulation != "none" and old and old.accumulation is None:
        return read_grids(stamps, data.model_copy(update={"accumulation": found}), region, findings, cleanup, None)
    if accumulation != "none":
        findings.note(EXPLANATIONS[accumulation])

    def following(slots: np.ndarray) -> np.ndarray:
        """The slots whose amounts are the rise since these."""
        if accumulation == "daily":
            return slots[timeline.bounds(slots + 1)[:, 0] % DAY != 0] + 1
        return slots + 1 if accumulation == "running" else slots[:0]

    first = int(spans.min()) + len(following(spans.min(keepdims=True)[0] - 1))
    first, last = first if memo.first is None else min(first, memo.first), inventory.files[inventory.newest][2]
    gone = np.setdiff1d(outside(spans, first - 1, last), stale)
    stale, gone = (np.union1d(slots, following(slots)) for slots in (stale, gone))
    variable, *covariates = memo.attributes

    def read(wanted: np.ndarray) -> dict[str, np.ndarray]:
        others = zip(covariates, memo.names[1:], strict=True)
        values = {stored: archive.values(name, wanted, findings) for stored, name in others}
        return {variable: archive.amounts(wanted, accumulation, findings), **values}

    memo = replace(memo, **vars(inventory), first=first, accumulation=found)
    changed = stale if old else None
    return Reading(variable, memo.attributes, space, layout, timeline, first, last, read, changed, gone, vars(memo))


def _first_memo(sample: GridFile, labels: np.ndarray, files: int, data: DataSettings, findings: Findings) -> Memo:
    kind = kind_of(sample, data)
    name = data.variable if data.variable and sample.name in NAMELESS else sample.name
    findings.settled.update({"data.variable": name, "data.kind": kind})
    own = described(kind, name, {**sample.field.attrs, **({"units": data.units} if data.units else {})})
    others = [described("other", other, sample.dataset[other].attrs) for other in sample.varying[1:]]
    where = f"{sample.path}{' and the other files' * (files > 1)}"
    return Memo(
        **vars(Inventory()),
        timeline=timeline_of(labels, sample, where, data, findings).to_json(),
        sure_of_step=len(labels) > 2 or data.step is not None,
        first=None,
        space=list(sample.space),
        rain=kind == "precipitation",
        units=stated_units(sample),
        names=sample.varying,
        attributes=dict([own, *others]),
        accumulation=data.accumulation if kind == "precipitation" else None,
    )


def opener(
    data: DataSettings, region: Region | None, findings: Findings, cleanup: ExitStack, timing: Timing = read_times
) -> Callable[[Path], GridFile]:
    """Keeps the last few files open, since slices are asked for in order."""
    recent: dict[Path, GridFile] = {}

    def close(keep: int = 0) -> None:
        while len(recent) > keep:
            recent.pop(next(iter(recent))).close()

    def open_file(path: Path) -> GridFile:
        recent[path] = recent.pop(path) if path in recent else GridFile(path, data, region, findings, timing)
        close(keep=2)
        return recent[path]

    cleanup.callback(close)
    return open_file
