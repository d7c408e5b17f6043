"""A panel's values as the amount in each period: mm of rain, or new cases."""

from dataclasses import replace

import numpy as np

from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.timeline import Timeline
from data_schemas.units import RainUnit
from pipelines.readers.accumulation import EXPLANATIONS, NOISE_MM, amounts_between, detect_accumulation
from pipelines.readers.fill_values import as_millimetres, rain_codes, without_codes, without_impossible_rain
from pipelines.readers.reading import Findings
from pipelines.readers.tables.panel import Panel


def as_rain(
    panel: Panel, timeline: Timeline, units: str | None, data: DataSettings, source: str, findings: Findings
) -> Panel:
    if not data.units:
        findings.note(f"The values are taken as {units or 'mm per step'} (data.units).")
    try:
        unit = RainUnit.parse(units or "mm")
    except ValueError:
        raise InputError(f'{source}: "{units}" is not a unit of rain such as mm or mm/h. Set data.units.') from None
    bounds, step = timeline.bounds(panel.first + np.arange(len(panel.values))), timeline.step
    raw = without_codes(panel.values, [*data.missing_values, *rain_codes(step)], findings)
    values = as_millimetres(raw, unit.factors(bounds, step)[:, None], 0, findings)
    pairs = zip(values[:-1], values[1:], bounds[1:, 0], strict=True)
    accumulation = data.accumulation or (None if unit.per else detect_accumulation(pairs, step, NOISE_MM)) or "none"
    if accumulation != "none":
        findings.note(EXPLANATIONS[accumulation])
        findings.settled["data.accumulation"] = accumulation
        before = np.vstack([np.full_like(values[:1], np.nan), values[:-1]])
        values = amounts_between(before, values, bounds[:, 0], accumulation, NOISE_MM)
    return replace(panel, values=without_impossible_rain(values, step, source, findings))


def as_new_cases(panel: Panel, data: DataSettings, source: str, findings: Findings) -> Panel:
    """An epidemic can grow for a long time too, so counts are taken for running totals only when the user says so."""
    before, after = panel.values[:-1], panel.values[1:]
    restarted = after < before / 2
    rises = np.where(restarted, after, after - before)
    if data.accumulation in ("daily", "running"):
        findings.note(EXPLANATIONS["running"])
        findings.count("Falls in a running total read as 0 new cases", (rises < 0).sum())
        return replace(panel, values=np.vstack([np.full_like(panel.values[:1], np.nan), np.maximum(rises, 0)]))
    falls, grows, periods = (after < before).sum(), (after > before).sum(), (before > 0).any(1).sum()
    steady = falls <= 0.1 * grows if periods >= 12 else periods >= 6 and not falls
    uneven = (np.diff(rises, axis=0) < 0).sum() > grows / 5
    if data.accumulation is None and grows >= 20 and steady and uneven:
        raise InputError(
            f"{source}: the counts hardly ever fall, as if they were running totals. "
            'Set data.accumulation to "running" if they are, or to "none" if each is the new cases of its period.'
        )
    return panel
