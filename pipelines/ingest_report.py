"""A few plain lines on what a snapshot holds."""

import math
import warnings

import numpy as np
import xarray as xr

from data_schemas.observations import space_of, variable_of
from pipelines.store.manifest import Manifest

SPIKE_RATIO = 20


def describe(observations: xr.Dataset, manifest: Manifest, before: Manifest | None) -> list[str]:
    name, space, timeline = variable_of(observations), space_of(observations), manifest.form.timeline
    shape, slices = manifest.form.shape, manifest.last - manifest.first + 1
    unit = {"precipitation": " in mm per step", "cases": ""}.get(name)
    if unit is None:
        unit = f" in {observations[name].attrs['units']}" if "units" in observations[name].attrs else ", with no unit"
    places = f"{shape[0]:,} {space[0]}{'s' * (shape[0] > 1)}"
    if len(space) == 2:
        places = f"{shape[0]} × {shape[1]} cells ({', '.join(space)})"
    elif space == ("district",):
        places += " with boundaries" if "geometry" in observations.coords else " without boundaries"
    calendar = "" if timeline.calendar == "standard" else f", {timeline.calendar} calendar"
    lines = [
        f"Variable: {name}{unit}, at {places}.",
        f"Time: {slices:,} slice{'s' * (slices > 1)} of {timeline.step}, "
        f"from {timeline.spell(manifest.first)} to {timeline.spell(manifest.last)}{calendar}.",
        _gaps(manifest),
    ]
    if covariates := [str(other) for other in observations.data_vars if other != name]:
        lines.append(f"Covariates: {', '.join(covariates)} (data.covariates).")
    if before and before.form.timeline == timeline and (before.first < manifest.first or before.last > manifest.last):
        lines.append(
            f"The input has shrunk: it ran from {timeline.spell(before.first)} to {timeline.spell(before.last)}. "
            "To add an export to earlier ones, keep them all in a folder and name that in data.files."
        )
    return lines + (_spikes(observations[name], manifest) if space == ("district",) and name == "cases" else [])


def _gaps(manifest: Manifest) -> str:
    runs = np.array(manifest.blocks.observed)
    starts = np.concatenate([[manifest.first], runs[:-1, 1] + 1])
    lengths = runs[:, 0] - starts
    cells = (manifest.last - manifest.first + 1) * math.prod(manifest.form.shape)
    missing = cells - manifest.blocks.values
    if not missing:
        return "Gaps: none."
    line = f"Gaps: {missing:,} values ({missing / cells:.1%}) are missing"
    if lengths.any():
        longest = manifest.form.timeline.spell(starts[lengths.argmax()])
        line += f"; wholly empty slices: {lengths.sum():,}, at most {lengths.max():,} in a row, from {longest}"
    return f"{line}."


def spiked(counts: np.ndarray) -> np.ndarray:
    """Which counts (time, site) are far above both the two reports before them and the two after."""
    padded = np.pad(counts, ((2, 2), (0, 0)), constant_values=np.nan)
    around = np.fmax.reduce([padded[shift : shift + len(counts)] for shift in (0, 1, 3, 4)])
    with warnings.catch_warnings(action="ignore"):
        ratio = np.nan_to_num(counts / np.fmax(around + 2, np.nanmedian(counts, 0)))
    ratio[np.isnan(around)] = 0
    return ratio >= SPIKE_RATIO


def _spikes(cases: xr.DataArray, manifest: Manifest) -> list[str]:
    counts = cases.compute(scheduler="synchronous").values
    found = sorted(np.argwhere(spiked(counts)).tolist(), key=lambda at: -counts[at[0], at[1]])
    names = cases.coords.get("district_name", cases["district"]).values
    spell = manifest.form.timeline.spell
    worst = "; ".join(f"{names[d]}, {spell(manifest.first + t)}: {counts[t, d]:,.0f}" for t, d in found[:3])
    return [f"Spikes, kept as reported: {len(found)} ({worst}{'; ...' * (len(found) > 3)})."] if found else []
