import numpy as np
import pytest
import torch

from forecasting.fitting import fit
from forecasting.series import Series
from forecasting.simulation import moving_rain, seasonal_cases
from forecasting.supports import Cells, Scattered

torch.set_num_threads(1)

POSITIONS = np.random.default_rng(0).random((24, 2))


def make_series(values, support, kind, step_days=7.0, **others):
    time = np.arange(len(values))
    return Series(values, support, kind, step_days, time, time * step_days / 365.25 % 1, time * step_days % 1, **others)


def points(order=slice(None)):
    return Scattered.points((10, 10), 9 * POSITIONS[order], np.arange(len(POSITIONS))[order])


@pytest.fixture(scope="session")
def series_like():
    return make_series


@pytest.fixture(scope="session")
def points_in_order():
    return points


@pytest.fixture(scope="session")
def data():
    population = np.random.default_rng(1).lognormal(9, 1, len(POSITIONS))
    cases = seasonal_cases(150, POSITIONS, population, seed=0)
    return {
        "rain": make_series(moving_rain(100, (24, 20), seed=2), Cells((24, 20)), "rain", 1 / 144),
        "counts": make_series(cases, points(), "counts", population=population),
        "real": make_series(280 + 4 * np.log1p(cases), points(), "real"),
    }


@pytest.fixture(scope="session")
def trained(data):
    """Briefly trained on all but the last 20 slices, once for each set of arguments."""
    models = {}

    def get(kind, name="convcnp", leads=(1, 2), **others):
        key = (kind, name, leads, *others.items())
        if key not in models:
            series = data[kind].load(0, len(data[kind]) - 20)
            models[key] = fit(series, name=name, leads=leads, **{"steps": 25, "device": torch.device("cpu")} | others)
        return models[key]

    return get
