"""A forecast as named layers: one statistic, for one lead or for all of them, at every site."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from data_schemas import forecasts
from data_schemas.errors import InputError, listing
from pipelines.alerts.outlook import Outlook
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.tables import exceedance_names, quantile_names

MEMBERS = "members"


@dataclass(frozen=True)
class Layer:
    statistic: str  # mean, q0.05, p_above_5, member0, epidemic_threshold or p_outbreak
    lead: int | None  # None for the leads together
    units: str
    read: Callable[[], np.ndarray]  # over the dimensions of space

    @property
    def name(self) -> str:
        """The same from one forecast to the next, so that a map's style can be kept."""
        together = "any" if self.statistic == "p_outbreak" else "total"
        return f"{self.statistic}_{together if self.lead is None else f'lead{self.lead}'}"


def layers_of(file: ForecastFile, outlet: str, outlook: Outlook | None, statistics: list[str]) -> list[Layer]:
    """Those of the named statistics, or else all but the members. `outlet` is one of the file's."""
    layers = [*_stored(file, outlet), *(_of_outbreaks(outlook) if outlook else ())]
    groups = [MEMBERS if layer.statistic.startswith("member") else layer.statistic for layer in layers]
    wanted = {spelled(name) for name in statistics} or set(groups) - {MEMBERS}
    if unknown := wanted - set(groups):
        raise InputError(
            f"The forecast has no statistic {listing(sorted(unknown))}. It has {', '.join(dict.fromkeys(groups))}. "
            "For others, add to forecast.quantiles or forecast.thresholds and forecast again."
        )
    return [layer for layer, group in zip(layers, groups, strict=True) if group in wanted]


def spelled(statistic: str) -> str:
    """As layers spell it: q0.5 for median, and for Q0.50."""
    name = statistic.strip().lower().replace("median", "q0.5")
    for prefix in ("q", "p_above_"):
        try:
            return f"{prefix}{float(name.removeprefix(prefix)):.10g}"
        except ValueError:
            continue
    return name


def _stored(file: ForecastFile, outlet: str) -> Iterator[Layer]:
    @lru_cache(maxsize=1)  # Layers that share chunks follow each other, so each chunk is unpacked once.
    def block(name: str, time: tuple[int, ...], first: int, size: int) -> np.ndarray:
        return file.window(name, (*time, slice(first, first + size)))

    def read(product: forecasts.Product, time: tuple[int, ...], position: int) -> np.ndarray:
        size = file.chunks(product, outlet)[len(time)]
        return block(outlet + product.suffix, time, position - position % size, size)[position % size]

    def along(product: forecasts.Product, names: list[str], lead: int | None) -> Iterator[Layer]:
        time = () if lead is None else (file.leads.index(lead),)
        for position, name in enumerate(names):
            yield Layer(name, lead, "1" if product.probability else file.units, partial(read, product, time, position))

    quantiles, chances = quantile_names(file.levels), exceedance_names(file.thresholds)
    members = [f"member{number}" for number in range(file.members)]
    for index, lead in enumerate(file.leads):
        yield Layer("mean", lead, file.units, partial(read, forecasts.MEAN, (), index))
        yield from along(forecasts.QUANTILE, quantiles, lead)
        yield from along(forecasts.EXCEEDANCE, chances, lead)
        yield from along(forecasts.MEMBERS, members, lead)
    yield from along(forecasts.TOTAL_QUANTILE, quantiles, None)
    yield from along(forecasts.TOTAL_EXCEEDANCE, chances, None)


def _of_outbreaks(outlook: Outlook) -> Iterator[Layer]:
    for lead, threshold, chance in zip(outlook.file.leads, outlook.coming.threshold, outlook.chances, strict=True):
        yield Layer("epidemic_threshold", lead, outlook.file.units, threshold.copy)
        yield Layer("p_outbreak", lead, "1", partial(chance.round, 3))
    yield Layer("p_outbreak", None, "1", partial(outlook.probability.round, 3))
