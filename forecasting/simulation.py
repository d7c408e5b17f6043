"""Simulated data for demonstrations, tests and benchmarks. None of it was observed anywhere."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, spatial


@dataclass(frozen=True)
class Weather:
    speed: float = 1.6  # cells per step
    decay: float = 0.7  # how fast features are forgotten
    smoothness: float = 0.9


def moving_rain(slices: int, shape: tuple[int, int], seed: int, weather: Weather | None = None) -> np.ndarray:
    """Intermittent rain (time, row, column) in mm per 10 minutes.

    A Gaussian field drifts with a slowly turning wind while its small features decay faster than its large ones. It
    rains where the field is above a threshold, which rises and falls so that wet and dry spells alternate.
    """
    rng = np.random.default_rng(seed)
    weather = weather or Weather()
    size = [fft.next_fast_len(side + 48) for side in shape]  # what leaves the map does not wrap straight back in
    down, across = np.meshgrid(fft.fftfreq(size[0]), fft.rfftfreq(size[1]), indexing="ij")
    frequency = np.hypot(down, across)
    amplitude = (frequency**2 + 0.02**2) ** -weather.smoothness
    amplitude /= np.sqrt(fft.irfft2(amplitude**2, size)[0, 0])
    memory = np.exp(-weather.decay * (0.015 + frequency))
    heading, threshold = 0.4 + 1.2 * _wander(slices, 300, rng), 0.5 + 0.6 * _wander(slices, 40, rng)
    rain, state = np.empty((slices, *shape), np.float32), fft.rfft2(rng.standard_normal(size))
    for time in range(slices):
        drift = np.exp(-2j * np.pi * weather.speed * (down * np.sin(heading[time]) + across * np.cos(heading[time])))
        state = memory * drift * state + np.sqrt(1 - memory**2) * fft.rfft2(rng.standard_normal(size))
        excess = fft.irfft2(amplitude * state, size)[: shape[0], : shape[1]] - threshold[time]
        rain[time] = 0.4 * np.expm1(excess.clip(0))
    return rain.round(3)


def seasonal_cases(weeks: int, positions: np.ndarray, population: np.ndarray, seed: int) -> np.ndarray:
    """Weekly malaria-like counts (time, district) at `positions` (district, 2) in the unit square.

    The season arrives later in the north, regions have good and bad spells together, and outbreaks start in one
    district and spread to those around it.
    """
    rng = np.random.default_rng(seed)
    distance, time = spatial.distance.cdist(positions, positions), np.arange(weeks)[:, None]
    regional = np.linalg.cholesky(0.75 * np.exp(-distance / 0.3) + 0.25 * np.eye(len(positions)))
    log_rate = np.log(2e-3) + 0.5 * regional @ rng.standard_normal(len(positions))
    log_rate = log_rate + 0.7 * np.sin(2 * np.pi * (time / 52.18 - 0.25 * positions[:, 1]))
    log_rate += 0.3 * np.stack([_wander(weeks, 12, rng) for _ in positions], 1) @ regional.T
    for _ in range(weeks // 15):
        reach = distance[rng.integers(len(positions))]
        peak = rng.uniform(0, weeks) + 20 * reach
        log_rate += rng.uniform(0.8, 1.6) * np.exp(-((reach / 0.2) ** 2) - ((time - peak) / 4) ** 2)
    return rng.negative_binomial(60, 60 / (60 + population * np.exp(log_rate))).astype(np.float32)


def _wander(steps: int, memory: float, rng: np.random.Generator) -> np.ndarray:
    """A standard normal AR(1) series that forgets over `memory` steps."""
    series, keep = rng.standard_normal(steps), np.exp(-1 / memory)
    for step in range(1, steps):
        series[step] = keep * series[step - 1] + np.sqrt(1 - keep**2) * series[step]
    return series
