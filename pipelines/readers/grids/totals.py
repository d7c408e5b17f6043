"""Deciding whether a grid's rain is a running total."""

import numpy as np

from data_schemas.calendars import DAY
from data_schemas.errors import InputError
from pipelines.readers.accumulation import NOISE_MM, Accumulation, detect_accumulation
from pipelines.readers.grids.archive import Archive
from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.grids.meaning import from_ecmwf, rain_unit, starts_with_forecast
from pipelines.readers.reading import Findings

MOST_SLICES = 3000
LOOK_BACK = 72  # slices before the new ones


def noise_of(sample: GridFile, archive: Archive) -> float:
    """By how many mm packing alone can make a total fall."""
    return max(NOISE_MM, 2 * sample.resolution * rain_unit(sample, archive.data, None, Findings()).mm)


def accumulation_of(sample: GridFile, archive: Archive, new: np.ndarray) -> Accumulation | None:
    """None while the `new` slots, and those just before, are too few or too dry to tell."""
    if not len(new):
        return None
    slots = np.union1d(new, new[0] - np.arange(LOOK_BACK))
    data, step = archive.data, archive.timeline.step
    if rain_unit(sample, data, None, Findings()).per is not None:
        return "none"
    forecast, era5 = starts_with_forecast(sample), from_ecmwf(sample) and not data.units
    ensemble = sample.field.sizes.get("number", 1) > 1  # Its values do cover their three hours.
    found = detect_accumulation(archive.pairs(slots[:MOST_SLICES]), step, archive.noise)
    if found is None and forecast:
        return "running"
    if found == "running" and era5 and not forecast and len(slots) * step.days <= 1:
        return "daily"  # Less than a day of ERA5-Land has not shown its restart yet.
    if found == "none" and era5 and not ensemble and 3600 < step.seconds < DAY:
        raise InputError(
            f"{sample.path} has a slice every {step}, but each ERA5 value is the rain of one hour. "
            f'Set data.units = "m h-1" to scale them up, or "m" if each is the total over {step}.'
        )
    return found
