"""What a forecast file holds: its variables' names and meanings, and where it came from."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Self

FORMAT_VERSION = 1
"""Of a whole project. It rises with any change to its files that the release before would misread."""


@dataclass(frozen=True)
class Product:
    """One variable of an output file. Its dimensions are `dims` and then space."""

    suffix: str
    dims: tuple[str, ...]
    meaning: str
    probability: bool = False


MEMBERS = Product("", ("time", "realization"), "coherent samples of {}")
MEAN = Product("_mean", ("time",), "expected {}")
QUANTILE = Product("_quantile", ("time", "quantile"), "quantiles of {}")
EXCEEDANCE = Product("_exceedance", ("time", "threshold"), "probability of {} above the threshold", True)
TOTAL_QUANTILE = Product("_total_quantile", ("quantile",), "quantiles of {} summed over the leads")
TOTAL_EXCEEDANCE = Product(
    "_total_exceedance", ("threshold",), "probability of {} summed over the leads being above the threshold", True
)
BACKTEST_MEMBERS = Product("", ("origin", "lead", "realization"), "coherent samples of {}")


@dataclass(frozen=True)
class Provenance:
    """The global attributes from which a forecast's members can be drawn again."""

    origin: str
    model: str
    model_name: str
    calibration: str  # JSON: what verified forecasts had added to the model's own calibration
    snapshot: str
    seed: int
    fieldcast_version: str
    format_version: int = FORMAT_VERSION

    def attributes(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def of(cls, attributes: dict[str, Any]) -> Self:
        return cls(**{field.name: field.type(attributes[field.name]) for field in fields(cls)})  # type: ignore[operator]


def adds_up(variable: str) -> bool:
    """Whether it is an amount, which is never negative and has a total over time and space."""
    return variable in ("precipitation", "cases")


def leads_in_totals(leads: tuple[int, ...]) -> list[int]:
    """The positions of the leads that a total over time sums: all but lead 0, unless that is the only one."""
    return [index for index, lead in enumerate(leads) if lead] or [0]
