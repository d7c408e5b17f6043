"""Understanding a set of grid files, opening only those that are new since the last ingest."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from data_schemas.calendars import DAY
from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.periods import Step, step_between
from data_schemas.timeline import Timeline
from pipelines.readers.accumulation import EXPLANATIONS, NOISE_MM, Accumulation, detect_accumulation
from pipelines.readers.coordinate_systems import Region
from pipelines.readers.grids.archive import Archive
from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.grids.meaning import from_ecmwf, kind_of, rain_unit, starts_with_forecast, stated_units
from pipelines.readers.grids.times import Times
from pipelines.readers.reading import Findings, Reading, described

log = logging.getLogger(__name__)


def read_grids(
    stamps: dict[Path, str],
    data: DataSettings,
    region: Region | None,
    findings: Findings,
    cleanup: ExitStack,
    previous: tuple[dict[str, Any], xr.Dataset] | None,
) -> Reading:
    """`previous` is the last ingest's memo and layout. Slices from files that have since gone are kept."""
    open_file = _opener(data, region, findings, cleanup)
    memo, layout = previous or ({}, None)
    catalogue = memo.get("files", {})
    fresh = [path for path, stamp in stamps.items() if catalogue.get(str(path), [None])[0] != stamp]
    log.info("Reading %d of %d files", len(fresh), len(stamps))
    times = {path: open_file(path).times for path in fresh}
    sample = open_file(min(fresh, key=lambda path: times[path].labels.min()) if fresh else next(iter(stamps)))
    labels = np.unique(np.concatenate([each.labels for each in times.values()] or [sample.times.labels]))
    if memo:
        timeline = Timeline.from_json(memo["timeline"])
        if memo["tentative"] or (timeline.labels(timeline.slots(labels)) != labels).any():
            return read_grids(stamps, data, region, findings, cleanup, None)
    else:
        timeline = _timeline(labels, sample, data, findings, len(stamps))
    _check_intervals(times, timeline)

    slots = {path: timeline.slots(each.labels) for path, each in times.items()}
    files = {str(path): [stamps[path], int(slots[path].min()), int(slots[path].max())] for path in fresh}
    rewritten = [np.arange(catalogue[name][1], catalogue[name][2] + 1) for name in files if name in catalogue]
    files = {str(path): files.get(str(path)) or catalogue[str(path)] for path in stamps}
    spans = np.array([entry[1:] for entry in files.values()])
    stale = np.unique(np.concatenate([np.zeros(0, int), *slots.values(), *rewritten]))

    kind = kind_of(sample, data)
    space = tuple(memo.get("space", sample.space))
    units = memo.get("units", stated_units(sample))
    archive = Archive(
        list(stamps), spans, open_file, timeline, sample.layout if layout is None else layout, space, data,
        kind == "precipitation", units,
    )  # fmt: skip
    name = data.variable if data.variable and sample.name in ("band_data", "unknown") else sample.name
    variable, attributes = described(
        kind, name, {**sample.field.attrs, **({"units": data.units} if data.units else {})}
    )
    covariates = {name: described("other", name, sample.dataset[name].attrs) for name in sample.varying[1:]}
    findings.settled.update({"data.variable": name, "data.kind": kind})
    accumulation: Accumulation = "none"
    if kind == "precipitation":
        accumulation = _accumulation(archive, sample, stale, memo.get("accumulation"), findings)
        if memo and accumulation != memo["accumulation"]:
            return read_grids(stamps, data, region, findings, cleanup, None)

    def read(wanted: np.ndarray) -> dict[str, np.ndarray]:
        others = {stored: archive.values(name, wanted, findings) for name, (stored, _) in covariates.items()}
        return {variable: archive.amounts(wanted, accumulation, findings), **others}

    first, last = int(spans.min()), int(spans.max())
    if accumulation != "none":
        first += int(accumulation == "running" or timeline.bounds(np.array([first]))[0, 0] % DAY != 0)
        stale = np.union1d(stale, stale + 1)
    first = min(first, memo.get("first", first))
    last = max([last, *(entry[2] for name, entry in catalogue.items() if name not in files)])
    remembered = {
        "files": files,
        "timeline": timeline.to_json(),
        "tentative": not memo and len(labels) < 3,
        "first": first,
        "space": space,
        "units": units,
        "accumulation": accumulation,
    }
    described_as = {variable: attributes, **dict(covariates.values())}
    return Reading(
        variable, described_as, space, archive.layout, timeline, first, last, read, stale if memo else None, remembered
    )


def _opener(
    data: DataSettings, region: Region | None, findings: Findings, cleanup: ExitStack
) -> Callable[[Path], GridFile]:
    """Keeps the last few files open, since slices are asked for in order."""
    recent: dict[Path, GridFile] = {}

    def close(keep: int = 0) -> None:
        while len(recent) > keep:
            recent.pop(next(iter(recent))).close()

    def open_file(path: Path) -> GridFile:
        recent[path] = recent.pop(path, None) or GridFile(path, data, region, findings)
        close(keep=4)
        return recent[path]

    cleanup.callback(close)
    return open_file


def _timeline(labels: np.ndarray, sample: GridFile, data: DataSettings, findings: Findings, files: int) -> Timeline:
    times = sample.times
    step = Step.parse(data.step) if data.step else times.step if len(labels) < 3 else None
    if step is None and len(labels) == 1:
        rate = rain_unit(sample, data, None, findings).per if kind_of(sample, data) == "precipitation" else None
        step = Step(months=1) if rate and rate > 27 * DAY else Step(seconds=int(rate) if rate and rate > 1 else DAY)
        findings.note(f"A single slice does not show its step, so it is taken as {step} (data.step).")
    if step is None and times.step and times.step.days < step_between(labels, times.calendar).days - 0.5:
        step = times.step if times.bounds is not None else None
    where = sample.path if files == 1 else f"{sample.path} and the other files"
    side = data.time_label or ("end" if "step" in sample.field.dims else None)
    timeline = Timeline.through(labels, times.calendar, where, step=step, side=side)
    if times.bounds is not None and times.step and times.step.days == timeline.step.days and not data.time_label:
        start = int(times.bounds[times.labels.argmin(), 0])
        return Timeline.through(labels, times.calendar, where, step=timeline.step, start=start)
    if not data.time_label and not timeline.step.months:
        findings.note(f"Each time is taken to mark the {timeline.side} of its interval (data.time_label).")
    return timeline


def _check_intervals(times: dict[Path, Times], timeline: Timeline) -> None:
    """Daily files among monthly ones would otherwise pass for months."""
    for path, each in times.items():
        own = np.unique(each.labels)
        if len(np.unique(timeline.slots(own))) < len(own):
            raise InputError(f"{path} has several slices within {timeline.step}. To sum them, set data.aggregate.")


def _accumulation(
    archive: Archive, sample: GridFile, slots: np.ndarray, known: Accumulation | None, findings: Findings
) -> Accumulation:
    data, step = archive.data, archive.timeline.step
    sample = archive.open(sample.path)
    unit = rain_unit(sample, data, step, findings)
    archive.noise = max(NOISE_MM, 2 * sample.resolution * unit.mm)
    source = data.units or stated_units(sample) or "mm"
    if unit != replace(unit, mm=1, per=None):
        findings.note(f'"{sample.name}" is converted from {source} to mm per step (data.units).')
    found = data.accumulation or (known if known != "none" or len(slots) < 12 else None)
    if found is None and unit.per is not None:
        found = "none"
    if found is None:
        found = detect_accumulation(archive.pairs(slots[:3000]), archive.noise)
        found = "running" if found == "none" and starts_with_forecast(archive.open(sample.path)) else found
        if found == "none" and from_ecmwf(sample) and not data.units and 3600 < step.seconds < DAY:
            raise InputError(
                f"{sample.path} has a slice every {step}, but each ERA5 value is the rain of one hour. "
                f'Set data.units = "m h-1" to scale them up, or "m" if each is the total over {step}.'
            )
    if found != "none":
        findings.note(EXPLANATIONS[found])
        findings.settled["data.accumulation"] = found
    return found
