"""What the numbers in a grid file stand for."""

from typing import Any

import numpy as np

from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.periods import Step
from data_schemas.units import Kind, RainUnit
from pipelines.readers.grids.files import NAMELESS, is_rain
from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.reading import Findings


def kind_of(file: GridFile, data: DataSettings) -> Kind:
    """A band with no name is taken for rain, unless its unit says otherwise."""
    if data.kind == "cases":
        raise InputError(f'{file.path} is a grid, and cases come as a table. Set data.kind to "other".')
    if data.kind or is_rain(file.field):
        return data.kind or "precipitation"
    if file.name not in NAMELESS or data.variable not in (None, file.name, "precipitation"):
        return "other"
    try:
        RainUnit.parse(data.units or stated_units(file) or "mm")
    except ValueError:
        return "other"
    return "precipitation"


def attributes_of(file: GridFile, data: DataSettings) -> dict[str, Any]:
    """Its variable's, with the unit that the settings give."""
    return file.field.attrs | ({"units": data.units} if data.units else {})


def stated_units(file: GridFile) -> str | None:
    units = str(file.field.attrs.get("units") or file.field.attrs.get("Units") or "").strip()
    return None if units in ("", "unknown") else units


def rain_unit(file: GridFile, data: DataSettings, step: Step | None, findings: Findings) -> RainUnit:
    units = data.units or stated_units(file)
    if units is None:
        findings.note("The files state no unit; the values are taken as rain in mm per step (data.units, data.kind).")
        findings.settled["data.units"] = units = "mm"
    elif not data.units and units == "m" and step and step.months and _daily_means(file):
        findings.note('ERA5 monthly means say "m" for metres a day, and are read so (data.units).')
        units = "m day-1"
    elif not data.units and units != "mm":
        findings.note(f'"{file.name}" is converted from {units} to mm per step (data.units).')
    try:
        return RainUnit.parse(units)
    except ValueError:
        raise InputError(
            f'{file.path}: "{units}" is not a unit of rain such as mm, mm h-1 or kg m-2 s-1. '
            'Set data.units, or data.kind = "other" if this is not rain.'
        ) from None


def from_ecmwf(file: GridFile) -> bool:
    return file.name in ("tp", "cp", "lsp") and stated_units(file) == "m"


def _daily_means(file: GridFile) -> bool:
    """Someone may have summed the months already. No place averages 0.15 m a day for a month."""
    if not from_ecmwf(file) or "sum" in str(file.field.attrs.get("cell_methods")):
        return False
    return not (file.read(file.name, np.arange(min(12, len(file.times.labels)))) > 0.15).any()


def starts_with_forecast(file: GridFile) -> bool:
    """A forecast's rain has a value at step 0 only if it is a total since the start."""
    steps = file.dataset.variables.get("step")
    return steps is not None and steps.size > 1 and bool((steps.values == 0).any())
