"""Ordinary kriging of the square root of each day's rain, with an exponential variogram fitted to that day."""

import numpy as np
from pykrige.ok import OrdinaryKriging

problem, rng = dict(np.load("problem.npz")), np.random.default_rng(0)
x, y = problem["lon"] * np.cos(np.radians(problem["lat"].mean())), problem["lat"]
x = x + 1e-5 * rng.random(len(x))  # two gauges at one position would make the system singular
forecasts = []
for root in np.sqrt(problem["values"][problem["origins"]]):
    seen = np.isfinite(root)
    mean, variance = np.full(len(x), root[seen].mean()), np.zeros(len(x))
    if np.ptp(root[seen]):
        kriging = OrdinaryKriging(x[seen], y[seen], root[seen], "exponential", nlags=15, weight=True)
        mean, variance = map(np.asarray, kriging.execute("points", x, y))
    forecasts.append(rng.normal(mean, np.sqrt(variance.clip(0)), (1, problem["members"], len(x))).clip(0) ** 2)
np.savez("members.npz", **{"ordinary kriging": np.float32(forecasts)})
