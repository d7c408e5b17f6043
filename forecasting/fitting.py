"""From a series to a model: one network for each fold, then calibration and correlation on what they held out."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from forecasting.calibration import Calibration, fit_calibration
from forecasting.correlation import Correlation
from forecasting.correlation_fit import fit_correlation
from forecasting.course import Course, train_elsewhere
from forecasting.devices import Spread, best_device, repeatable, side_by_side, threads_for
from forecasting.excerpts import excerpt
from forecasting.family import check_size
from forecasting.model import Model
from forecasting.recipe import Recipe, choose_recipe, enlarged
from forecasting.screening import with_useful_covariates
from forecasting.series import Series
from forecasting.training import HeldOut

Progress = Callable[[int, int], None]  # told of steps just done, and of the total


def fit(
    series: Series,
    *,
    name: str = "convcnp",
    leads: tuple[int, ...],
    objective: str = "likelihood",
    steps: int | None = None,
    seed: int = 0,
    device: torch.device | None = None,
    progress: Progress = lambda done, total: None,
    checkpoints: Path | None = None,
    spread: Spread | None = None,
) -> Model:
    """Train on all of `series`. The result is the same for the same seed and kind of processor.

    With a folder of `checkpoints`, a training that was cut short goes on where it was. `spread` trains each network
    on another machine.
    """
    sites = series.support.sites
    check_size(name, sites, leads)
    series, seen = excerpt(series, max(leads), seed)
    with threads_for(0):
        recipe = choose_recipe(series, name=name, leads=leads, objective=objective, steps=steps, seed=seed, sites=sites)
        recipe = with_useful_covariates(series, recipe)
    device = device or best_device()
    recipe = enlarged(recipe, steps) if device.type == "cuda" else recipe
    course = Course(series, recipe, device, checkpoints)
    if spread:
        results = spread(partial(train_elsewhere, series, recipe, checkpoints), range(len(course.networks)))
        held_out = _gather(course, results, progress)
    else:
        held_out = _train_here(course, device, progress)
    calibration, correlation = _calibrate(held_out, recipe, course.rng)
    return Model(recipe, course.networks, calibration, correlation, torch.from_numpy(seen), int(series.labels[-1]))


def _train_here(course: Course, device: torch.device, progress: Progress) -> list[HeldOut]:
    def train(index: int, check: Callable[[], None]) -> list[HeldOut]:
        def advance(steps: int) -> None:
            check()
            progress(steps, course.steps)

        return course.train(index, advance)

    with repeatable():
        return [batch for batches in side_by_side(train, len(course.networks), device) for batch in batches]


def _gather(course: Course, results: Iterable[tuple[dict, list[HeldOut]]], progress: Progress) -> list[HeldOut]:
    held_out = []
    for network, (weights, batches) in zip(course.networks, results, strict=True):
        network.load_state_dict(weights)
        held_out += batches
        progress(network.recipe.steps, course.steps)
    return held_out


def _calibrate(held_out: list[HeldOut], recipe: Recipe, rng: np.random.Generator) -> tuple[Calibration, Correlation]:
    raw = torch.cat([batch.raw.permute(0, 2, 3, 1, 4).flatten(3) for batch in held_out], 3)
    target = torch.cat([batch.target.transpose(0, 1).flatten(1) for batch in held_out], 1)
    with threads_for(0):
        calibration = fit_calibration(raw, target, recipe, rng)
        calibrated = [replace(batch, raw=calibration(batch.raw)) for batch in held_out]
        return calibration, fit_correlation(calibrated, recipe, rng)
