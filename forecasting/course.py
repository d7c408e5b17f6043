"""What the training of a model's networks starts from."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from forecasting.devices import best_device, repeatable, threads_for
from forecasting.epidemics import epidemics_like
from forecasting.family import build_network
from forecasting.folds import splits
from forecasting.network import Network
from forecasting.recipe import Recipe
from forecasting.record import Record
from forecasting.series import Series
from forecasting.storms import storms_like
from forecasting.tasks import Episodes
from forecasting.training import HeldOut, Split, train

_SEEDING = threading.Lock()  # first weights come from torch's one global generator


class Course:
    """It follows from its arguments alone, so any machine can train any of its networks."""

    def __init__(self, series: Series, recipe: Recipe, device: torch.device, checkpoints: Path | None) -> None:
        series = replace(series, support=series.support.to(device))
        record = Record.of(series, recipe).to(device)
        *self.streams, self.rng = np.random.default_rng(recipe.seed).spawn(recipe.seeds + 1)
        simulated = [
            Episodes.of(Record.of(world, recipe).to(device), recipe, np.ones(len(world), bool), training=True)
            for world in _simulations(series, recipe, self.rng)
        ]
        self.splits = [Split(*episodes, simulated) for episodes in splits(record, recipe)]
        self.networks = [network.to(device) for network in _untrained(record, recipe, len(self.splits))]
        self.checkpoints, self.steps = checkpoints, recipe.steps * len(self.networks)

    def train(self, index: int, advance: Callable[[int], None]) -> list[HeldOut]:
        network = self.networks[index]
        # A generator's state does not carry over from one kind of device to another.
        name = f"{index}-{network.first_guess.error.device.type}.safetensors"
        checkpoint = self.checkpoints / name if self.checkpoints else None
        return train(network, self.splits[index], self.streams[index], advance, checkpoint)


def train_elsewhere(
    series: Series, recipe: Recipe, checkpoints: Path | None, index: int
) -> tuple[dict[str, torch.Tensor], list[HeldOut]]:
    with threads_for(0), repeatable():
        course = Course(series, recipe, best_device(), checkpoints)
        held_out = course.train(index, lambda steps: None)
    return course.networks[index].cpu().state_dict(), held_out


def _simulations(series: Series, recipe: Recipe, rng: np.random.Generator) -> list[Series]:
    if not recipe.simulated:
        return []
    return [storms_like(series, recipe, rng)] if recipe.transient else epidemics_like(series, recipe, rng)


def _untrained(record: Record, recipe: Recipe, count: int) -> list[Network]:
    example = Episodes.of(record, recipe, np.ones(len(record), bool), training=False).draw(1, np.random.default_rng(0))
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        return [build_network(recipe, example.levels.shape[1], example.others.shape[1]) for _ in range(count)]
