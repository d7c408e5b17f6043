"""Calibration that keeps learning from how the model's recent forecasts verified.

The adjustment at an origin is a function of the model and the observations up to that origin alone. A backtest
therefore replays exactly what a schedule would have issued, and a missed run changes nothing.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from forecasting.adjustment import Adjustment, Evidence, learn, verify
from forecasting.model import Model
from forecasting.predictive import Predictive
from forecasting.series import Series
from forecasting.tiles import busiest

_HALF_LIFE = 12.0  # slices
_WINDOW = 40  # slices
_SAMPLE_SIDE = 96  # of a larger grid, each earlier forecast is repeated only in a box of this many cells a side


def adjustments(model: Model, series: Series, origins: Sequence[int]) -> Iterator[tuple[Adjustment, Predictive]]:
    """For each of the ascending `origins`, the adjustment learnt by then and the forecast that it applies to."""
    if model.cuts(series, _SAMPLE_SIDE):
        return zip(learnt_by(model, series, origins), model.predict_each(series, origins), strict=True)
    return _learning(model, series, origins)


def learnt_by(model: Model, series: Series, origins: Sequence[int]) -> Iterator[Adjustment]:
    """The adjustments alone. A large grid is not forecast whole for them."""
    return (adjustment for adjustment, _ in _learning(model, series, origins))


def window_of(model: Model) -> int:
    """How many forecasts before an origin it learns from."""
    return _WINDOW if any(model.recipe.leads) else 0


def _learning(model: Model, series: Series, origins: Sequence[int]) -> Iterator[tuple[Adjustment, Predictive]]:
    first, window, leads = int(np.searchsorted(series.labels, model.cutoff)), window_of(model), model.recipe.leads
    needed = sorted(set(origins).union(*(range(max(first, origin - window), origin) for origin in origins)))
    unit = torch.stack([network.first_guess.error[:, 0].cpu() for network in model.networks]).mean(0)
    evidence = dict[int, Evidence]()
    for origin, (predictive, outcome) in zip(needed, _hindcasts(model, series, needed), strict=True):
        if origin in origins:
            evidence = {time: each for time, each in evidence.items() if time >= origin - window}
            # The age of each forecast's outcome at each lead; negative if that is still to come.
            ages = origin - torch.tensor(list(evidence))[:, None] - torch.tensor(leads)
            weights = 0.5 ** (ages / _HALF_LIFE) * (ages >= 0)
            yield learn(list(evidence.values()), weights, unit, model.correlation), predictive
        if window and origin < origins[-1]:
            evidence[origin] = verify(predictive, torch.from_numpy(outcome), unit, model.recipe)


def _hindcasts(model: Model, series: Series, origins: list[int]) -> Iterator[tuple[Predictive, np.ndarray]]:
    """The forecast from each origin, and what followed it."""
    leads = model.recipe.leads
    if not model.cuts(series, _SAMPLE_SIDE):
        yield from zip(model.predict_each(series, origins), map(series.outcomes(leads), origins), strict=True)
        return
    for origin in origins:
        part = series.cut(busiest(series, origin, _SAMPLE_SIDE))
        yield next(model.predict_each(part, [origin])), part.load(origin, origin + max(leads) + 1).outcomes(leads)(0)
