"""What a variable measures, and how rain in any unit becomes mm per time step."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from data_schemas.calendars import DAY
from data_schemas.periods import MEAN_MONTH, Step

Kind = Literal["precipitation", "cases", "other"]

ATTRIBUTES = {
    "precipitation": {
        "units": "mm",
        "long_name": "precipitation per time step",
        "standard_name": "lwe_thickness_of_precipitation_amount",
        "cell_methods": "time: sum",
    },
    "cases": {"units": "1", "long_name": "cases per time step", "cell_methods": "time: sum"},
}

_RAIN = re.compile(
    r"(?<![a-z])(precip|rain|chuva|lluvia|pluie|pluvio|niederschlag|prcp|chirps|qpe"
    r"|(pr|pre|prec|tp|ppt|pcp|apcp|prate|rr|mtpr|tprate)(?![a-z]))"
)
_NOT_AN_AMOUNT = re.compile(r"precipitable|probab|error|quality|anomal|flag|type|index|_cnt|count|days")


def names_rain(name: str) -> bool:
    return bool(_RAIN.search(name.lower())) and not _NOT_AN_AMOUNT.search(name.lower())


@dataclass(frozen=True)
class RainUnit:
    """One unit is `mm` millimetres, in `per` seconds if it is a rate."""

    mm: float
    per: float | None = None

    @classmethod
    @cache
    def parse(cls, text: str) -> "RainUnit":
        """Raises ValueError unless `text` is a depth or a mass of water per area, or a rate of either."""
        text = re.sub(r"\s*(of water equivalent|(/|per )\s*(time ?)?step)", "", text.strip().lower())
        if text == "mm":
            return cls(1.0)
        from cf_xarray.units import units

        try:
            quantity: Any = units.Quantity(units.parse_expression(re.sub(r"/\s*(\d+)\s*([a-z]+)$", r"/(\1*\2)", text)))
        except Exception as error:  # pint's parser fails in many ways.
            raise ValueError(text) from error
        if "[mass]" in quantity.dimensionality:
            quantity = quantity / units.Quantity(1000, "kg / m**3")
        if quantity.check("[length]"):
            return cls(float(quantity.to("mm").magnitude))
        if not quantity.check("[length] / [time]"):
            raise ValueError(text)
        clock = [name for name, _ in quantity.unit_items() if units.Quantity(1, name).check("[time]")]
        per = float(units.Quantity(1, clock[0]).to("s").magnitude) if clock else 1.0
        return cls(float(quantity.to("mm / s").magnitude) * per, per)

    def factors(self, bounds: np.ndarray, step: Step) -> np.ndarray:
        """What turns each slice into mm, given its (start, end) in seconds."""
        if self.per is None:
            return np.full(len(bounds), self.mm)
        if step.months and self.per > 27 * DAY:  # "mm/month" means this month, whatever its length.
            return np.full(len(bounds), self.mm * step.months / round(self.per / MEAN_MONTH))
        return self.mm * (bounds[:, 1] - bounds[:, 0]) / self.per
