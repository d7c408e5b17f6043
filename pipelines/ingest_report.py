"""A few plain lines on what a snapshot holds."""

import math

import numpy as np
import xarray as xr

from data_schemas.observations import space_of, variable_of
from pipelines.readers.reading import described
from pipelines.store.manifest import Manifest

SPIKE_RATIO = 20
MOST_VALUES_SCANNED = 20_000_000  # for sites that are never observed, which takes a pass over them all


def describe(observations: xr.Dataset, manifest: Manifest, before: Manifest | None) -> list[str]:
    values, timeline = observations[variable_of(observations)], manifest.form.timeline
    calendar = "" if timeline.calendar == "standard" else f", {timeline.calendar} calendar"
    lines = [
        f"Variable: {values.name}{_unit(values)}, at {_places(observations)}.",
        f"Time: {_counted(len(values), 'slice')} of {timeline.step}, "
        f"from {timeline.spell(manifest.first)} to {timeline.spell(manifest.last)}{calendar}.",
        _gaps(values, manifest),
    ]
    if covariates := [_heading(other) for other in observations.data_vars.values() if other.name != values.name]:
        lines.append(f"Covariates: {', '.join(covariates)} (data.covariates).")
    if before and before.form.timeline == timeline and (before.first < manifest.first or before.last > manifest.last):
        lines.append(
            f"The input has shrunk: it ran from {timeline.spell(before.first)} to {timeline.spell(before.last)}. "
            "To add an export to earlier ones, keep them all in a folder and name that in data.files."
        )
    return [*lines, _population(values), *_spikes(values, manifest)] if values.name == "cases" else lines


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _unit(values: xr.DataArray) -> str:
    stated = f" in {values.attrs['units']}" if "units" in values.attrs else ", with no unit"
    return {"precipitation": " in mm per step", "cases": ""}.get(str(values.name), stated)


def _places(observations: xr.Dataset) -> str:
    space = space_of(observations)
    shape = [observations.sizes[dim] for dim in space]
    if len(space) == 2:
        return f"{shape[0]} × {shape[1]} cells ({', '.join(space)})"
    boundaries = " with boundaries" if "geometry" in observations.coords else " without boundaries"
    return _counted(shape[0], space[0]) + boundaries * (space == ("district",))


def _heading(covariate: xr.DataArray) -> str:
    """As the user's file has it, if that had to be made into a name."""
    heading = covariate.attrs.get("long_name", "")
    return heading if described("other", heading, {})[0] == covariate.name else str(covariate.name)


def _gaps(values: xr.DataArray, manifest: Manifest) -> str:
    runs, sites = np.array(manifest.blocks.observed), math.prod(values.shape[1:])
    starts = np.concatenate([[manifest.first], runs[:-1, 1] + 1])
    lengths, never = runs[:, 0] - starts, 0
    if manifest.blocks.values < values.size <= MOST_VALUES_SCANNED:
        never = int(np.isnan(values.values).all(0).sum())
    expected = len(values) * (sites - never)
    missing = expected - manifest.blocks.values
    parts = [f"{missing:,} values ({missing / expected:.1%}) are missing" if missing else "none"]
    if lengths.any():
        longest = manifest.form.timeline.spell(starts[lengths.argmax()])
        parts.append(f"wholly empty slices: {lengths.sum():,}, at most {lengths.max():,} in a row, from {longest}")
    site = "cell" if values.ndim == 3 else str(values.dims[1])
    return f"Gaps{f', besides {_counted(never, site)} never observed' * bool(never)}: {'; '.join(parts)}."


def _population(cases: xr.DataArray) -> str:
    if "population" not in cases.coords:
        return 'Population: none. For incidence, add a column "population" to the table or to the boundaries.'
    known = cases["population"]
    return f"Population: {float(known.sum()):,.0f}, in {int(known.count()):,} of {_counted(known.size, 'district')}."


def spiked(counts: np.ndarray) -> np.ndarray:
    """Which counts (time, site) are far above their site's median, the two reports before them and the two after."""
    padded = np.pad(counts, ((2, 2), (0, 0)), constant_values=np.nan)
    around = np.fmax(np.fmax(padded[:-4], padded[1:-3]), np.fmax(padded[3:-1], padded[4:]))
    spikes = counts >= SPIKE_RATIO * (around + 2)
    sites = spikes.any(0)
    if sites.any():
        spikes[:, sites] &= counts[:, sites] >= SPIKE_RATIO * np.nanmedian(counts[:, sites], 0)
    return spikes


def _spikes(cases: xr.DataArray, manifest: Manifest) -> list[str]:
    counts = cases.values
    found = sorted(np.argwhere(spiked(counts)).tolist(), key=lambda at: -counts[at[0], at[1]])
    names = cases.coords.get("district_name", cases["district"]).values
    spell = manifest.form.timeline.spell
    worst = "; ".join(f"{names[d]}, {spell(manifest.first + t)}: {counts[t, d]:,.0f}" for t, d in found[:3])
    return [f"Spikes, kept as reported: {len(found)} ({worst}{'; ...' * (len(found) > 3)})."] if found else []
