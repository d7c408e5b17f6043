"""Whether a gridded record drifts, so that a model should follow its motion."""

import numpy as np
import torch

from forecasting.likelihoods import Likelihood, Units
from forecasting.motion import carry, estimate_flow
from forecasting.series import Series
from forecasting.smoothing import fill_gaps

_WINDOWS = 128
_SMALLEST_SIDE = 12


def useful_speed(series: Series, likelihood: type[Likelihood], units: Units) -> float:
    """The flow's speed, if moving a slice along it predicts the next one clearly better than not doing so. Else 0.

    It is judged on many crops rather than a few whole slices, of which one faulty one would decide.
    """
    busy, rng = np.nan_to_num(series.values[3:-1]) != 0, np.random.default_rng(0)
    activity = busy.sum(1)
    if min(series.support.shape) < _SMALLEST_SIDE or not activity.any():
        return 0.0
    active = np.flatnonzero(activity >= max(np.median(activity), 1))
    starts = active[np.linspace(0, len(active) - 1, _WINDOWS).round().astype(int)]
    crop, sites = series.support.crop(np.array([rng.choice(np.flatnonzero(busy[start])) for start in starts]), None)
    windows = torch.from_numpy(series.values[(starts[:, None] + np.arange(5))[..., None], sites[:, None]])
    windows = likelihood.encode(crop.to_raster(windows), units)
    slices, following = fill_gaps(windows[:, :-1]), windows[:, -1:]
    flow, step = estimate_flow(slices), torch.ones(1)
    moved, against = (carry(slices[:, -1:], way, step)[0] for way in (flow, -flow))
    errors = [(guess - following).square().nanmean() for guess in (moved, against, slices[:, -1:])]
    return float(flow.norm(dim=1).mean()) if errors[0] < 0.9 * min(errors[1:]) else 0.0
