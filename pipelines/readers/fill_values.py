"""Codes for a missing value that a file does not declare."""

import numpy as np

from data_schemas.errors import InputError
from data_schemas.periods import Step
from pipelines.readers.reading import Findings

USUAL_CODES = [-9999.9, -9999.0, -999.9, -999.0, -99.9, -99999.0, -32768.0, -32767.0]
RAIN_CODES = [9999.0, 9999.9, 99999.0, 32767.0, 65535.0]
# A month can bring 999 mm, so these count only for a day or less.
DAILY_RAIN_CODES = [888.0, 999.0, 999.9]


def without_codes(values: np.ndarray, codes: list[float], findings: Findings) -> np.ndarray:
    """NaN in place of `codes`, the usual ones, and absurd sizes such as netCDF's default 9.96921e36."""
    coded = np.abs(values) > 1e19
    findings.count("Fill values beyond 1e19 read as missing", coded.sum())
    low, high = np.fmin.reduce(values, None, initial=np.inf), np.fmax.reduce(values, None, initial=-np.inf)
    for code in dict.fromkeys([*codes, *USUAL_CODES]):
        if low - 0.01 <= code <= high + 0.01:
            found = np.abs(values - code) <= abs(code) * 1e-7
            findings.count(f"Values of {code:g} read as missing", found.sum())
            coded |= found
    return np.where(coded, np.nan, values)


def rain_codes(step: Step) -> list[float]:
    return RAIN_CODES + (DAILY_RAIN_CODES if step.days <= 1 else [])


def as_millimetres(raw: np.ndarray, factors: np.ndarray, resolution: float, findings: Findings) -> np.ndarray:
    """Rain in mm, exactly 0 where dry. `resolution` is the least difference that the file's packing can express."""
    amounts = raw * factors
    negative = (raw <= -0.5) | (amounts <= -0.5)
    findings.count("Negative rain values read as missing", negative.sum())
    amounts[(raw < resolution / 2) | (amounts < 1e-9)] = 0
    amounts[negative] = np.nan
    return amounts


def without_impossible_rain(amounts: np.ndarray, step: Step, where: object, findings: Findings) -> np.ndarray:
    # Twice the envelope of the world's record falls, 422 mm × hours^0.475 (Jennings 1950).
    most = 2 * 422 * (24 * step.days) ** 0.475
    impossible = amounts > most
    if impossible.sum() > 0.05 * (amounts > 0).sum() and len(np.unique(amounts[impossible])) > 5:
        raise InputError(
            f"{where}: the rain comes to as much as {np.nanmax(amounts):,.0f} mm in {step}, far beyond any record. "
            "Its unit is probably not the one stated: set data.units."
        )
    findings.count(f"Values above {most:,.0f} mm in {step} read as missing", impossible.sum())
    amounts[impossible] = np.nan
    return amounts
