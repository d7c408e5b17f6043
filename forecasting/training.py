"""Episodic training of one network, stopped early on held-out time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from forecasting.devices import reduced_precision
from forecasting.graphs import built_aside
from forecasting.network import Network
from forecasting.objectives import mixture_surprise
from forecasting.optimisation import normal_draws, optimise
from forecasting.places import Places
from forecasting.supports import CROP_SIDE
from forecasting.tasks import Episodes, Tasks

LATENT_DRAWS = 4
_FIRST_GUESS_TASKS = 192
_HELD_OUT_TASKS = 128
_USES = 3  # of each batch, since building one takes about as long as a step
_POOL = 512  # tasks held at a time
_MOST_SITES = CROP_SIDE**2  # of tasks with more, those three numbers hold as many fewer


@dataclass(frozen=True)
class HeldOut:
    """A network's predictions for tasks that it was not trained on."""

    raw: Tensor  # (draw, task, parameter, lead, site)
    target: Tensor  # (task, lead, site)
    places: Places


@dataclass(frozen=True)
class Split:
    training: Episodes
    validation: Episodes
    simulated: list[Episodes]


def train(
    network: Network,
    split: Split,
    rng: np.random.Generator,
    advance: Callable[[int], None],
    checkpoint: Path | None = None,
) -> list[HeldOut]:
    """Leave `network` with the averaged weights that scored best in validation. `advance` is told of steps done."""
    recipe = network.recipe
    network.first_guess.fit(_sample(split.training, _FIRST_GUESS_TASKS, rng), recipe.encode)
    held_out = _sample(split.validation, _HELD_OUT_TASKS, rng)
    draws = LATENT_DRAWS if recipe.latent and not recipe.variational else 1
    batches = partial(batches_of, split, recipe.batch if draws == 1 else recipe.batch // 2, rng)
    optimise(network, batches, partial(_score, held_out), rng, draws=draws, advance=advance, checkpoint=checkpoint)
    return [HeldOut(_predict(network, tasks).cpu(), tasks.target.cpu(), tasks.support.places) for tasks in held_out]


def batches_of(split: Split, size: int, rng: np.random.Generator, count: int) -> Iterator[Tasks]:
    length = _USES * int(np.clip(_affordable(split.training, _POOL) // size, 1, 32))
    for start in range(0, count, length):
        wanted = min(count - start, length)
        fresh = math.ceil(wanted / _USES)
        pool = built_aside(partial(_pool, split, fresh, size, rng), split.training.record.values.device)
        yield from (pool[index] for index in np.concatenate([rng.permutation(fresh) for _ in range(_USES)])[:wanted])


def _affordable(episodes: Episodes, tasks: int) -> float:
    return tasks * min(1, _MOST_SITES / episodes.record.support.crop_sites)


def _sample(episodes: Episodes, tasks: int, rng: np.random.Generator) -> list[Tasks]:
    size = max(episodes.recipe.batch, min(16, 2**14 // episodes.record.support.crop_sites))
    return episodes.batches(math.ceil(_affordable(episodes, tasks) / size), size, rng)


def _pool(split: Split, count: int, size: int, rng: np.random.Generator) -> list[Tasks]:
    simulated = int(count * split.training.recipe.simulated + rng.random()) if split.simulated else 0
    pool = split.training.batches(count - simulated, size, rng)
    for world, share in enumerate(np.bincount(rng.integers(max(len(split.simulated), 1), size=simulated))):
        pool += split.simulated[world].batches(int(share), size, rng)
    return pool


@torch.no_grad()
def _predict(network: Network, tasks: Tasks) -> Tensor:
    device = tasks.target.device
    with reduced_precision(device):
        return network(tasks, normal_draws(LATENT_DRAWS, torch.Generator(device).manual_seed(0)))[0]


def _score(batches: list[Tasks], network: Network) -> float:
    return float(sum(mixture_surprise(_predict(network, t), t.target, network.recipe).sum() for t in batches))
