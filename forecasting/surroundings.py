"""What the sites around each site say about it. Tensors are (task, channel, site)."""

import torch
from torch import Tensor

from forecasting.known import ContextSet, Known
from forecasting.smoothing import blur
from forecasting.supports import Scattered, Support

NEAREST = 6
COUNTRY_LAGS = (1, 2, 3, 6)
NEARBY_WIDTHS = (0.8, 2.0, 5.0)  # in raster cells, as are all widths
INCIDENCE_WIDTHS = (1.2, 3.0, 20.0)
CALENDAR_WIDTH, COUNTRY_WIDTH = 6.0, 20.0


def smoothed(anomaly: Tensor, support: Support) -> tuple[list[Tensor], list[Tensor]]:
    """SetConv at several widths: the mean anomaly around each site, and how much data it rests on."""
    means, densities, wider, widths = [], [], torch.zeros_like(anomaly), NEARBY_WIDTHS[::-1]
    for width, (total, weight) in zip(widths, _sums_around(anomaly, support, widths), strict=True):
        wider = (total + 0.05 * wider) / (weight + 0.05)
        means.append(wider)
        densities.append(weight / (weight + width))
    return means, densities


def region(known: Known, earlier_years: Tensor, last: Tensor, base: Tensor, support: Support) -> ContextSet:
    """What a district's counts would be if they followed those around it.

    That is by the country's anomaly and trends; by the change that these very weeks brought in earlier years, as
    holidays do; and by the incidence nearby, which unlike a mean of logarithms feels one large outbreak.
    """
    history, people = known.history, known.size.exp()
    trends = history[:, -1:] - history[:, [-1 - lag for lag in COUNTRY_LAGS]]
    [country] = _means_around(torch.cat([trends, history[:, -1:] - base], 1), support, COUNTRY_WIDTH)
    levels = [last + country[:, :-1], base + country[:, -1:]]
    if earlier_years.shape[1] > 1:
        [change] = _means_around(earlier_years[:, 1:] - earlier_years[:, :1], support, CALENDAR_WIDTH)
        levels.append(last + change)
    for incidence in _means_around(history[:, -3:].expm1() / people, support, *INCIDENCE_WIDTHS):
        implied = (people * incidence).clamp(min=0).log1p()
        levels += [implied[:, -1:], last + implied[:, -1:] - implied[:, :-1]]
    return ContextSet(levels, [])


def nearest_readings(values: Tensor, base: Tensor, fallback: Tensor, support: Scattered) -> ContextSet:
    """The readings (task, site) of the nearest gauges that have one, and how near they are. A raster blurs both."""
    sites, distances = support.nearest
    distances, order = distances.where(values.isfinite()[:, sites], torch.inf).topk(NEAREST, largest=False)
    sites, found = sites.expand(len(values), -1, -1).gather(2, order).mT.flatten(1), distances.mT.isfinite()
    readings, anomalies = (each.gather(1, sites).view(found.shape) for each in (values, values - base))
    return ContextSet([readings.where(found, fallback)], [1 / (1 + distances.mT), anomalies.where(found, 0)[:, :2]])


def _means_around(values: Tensor, support: Support, *widths: float) -> list[Tensor]:
    return [total / (weight + 0.05) for total, weight in _sums_around(values, support, widths)]


def _sums_around(values: Tensor, support: Support, widths: tuple[float, ...]) -> list[tuple[Tensor, ...]]:
    """For each width, the weighted sum of the known values, and the sum of their weights."""
    raster = support.to_raster(torch.cat([values.nan_to_num(), values.isfinite().float()], 1))
    return [support.from_raster(blur(raster, width)).chunk(2, 1) for width in widths]
