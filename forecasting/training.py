"""Episodic training of one network, stopped early on held-out time."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.optim import swa_utils

from forecasting.devices import reduced_precision
from forecasting.network import Network
from forecasting.objectives import mixture_surprise, training_loss
from forecasting.supports import Places
from forecasting.tasks import Episodes, Tasks
from forecasting.unet import Noise

LATENT_DRAWS = 4
_CHECKS = 15  # looks at the held-out score in a full run
_PATIENCE = 5
_HELD_OUT_BATCHES = 8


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
    simulated: Episodes | None


def train(network: Network, split: Split, rng: np.random.Generator, advance: Callable[[int], None]) -> list[HeldOut]:
    """Leave `network` with the averaged weights that scored best in validation. `advance` is told of steps done."""
    training, validation = split.training, split.validation
    recipe, device = network.recipe, training.record.values.device
    sample = [training.draw(recipe.batch, rng) for _ in range(12)]
    network.first_guess.fit(sample, [recipe.encode(tasks.target) for tasks in sample])
    held_out = [validation.draw(recipe.batch, rng) for _ in range(_HELD_OUT_BATCHES)]
    variational = recipe.latent and recipe.objective == "variational"
    draws = LATENT_DRAWS if recipe.latent and not variational else 1
    noise = _noise(draws, int(rng.integers(2**31)), device)

    optimiser = torch.optim.AdamW(network.parameters(), recipe.rate, weight_decay=recipe.decay, fused=True)
    averaged = deepcopy(network)
    follow = swa_utils.get_ema_multi_avg_fn(max(0.0, 1 - 25 / recipe.steps))
    best, best_score, stale = deepcopy(network.state_dict()), _score(network, held_out), 0
    for step in range(1, recipe.steps + 1):
        optimiser.param_groups[0]["lr"] = recipe.rate * min(step / 20, 1) * (1 - (step - 1) / recipe.steps)
        source = split.simulated if split.simulated and rng.random() < recipe.simulated else training
        tasks = source.draw(recipe.batch if draws == 1 else recipe.batch // 2, rng)
        with reduced_precision(device):
            raw, divergence = network(tasks, noise, posterior=variational)
        optimiser.zero_grad()
        training_loss(raw, divergence, tasks.target, recipe).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        follow(list(averaged.parameters()), list(network.parameters()), step)
        advance(1)
        if step * _CHECKS // recipe.steps > (step - 1) * _CHECKS // recipe.steps:
            score, stale = _score(averaged, held_out), stale + 1
            if score < best_score:
                best, best_score, stale = deepcopy(averaged.state_dict()), score, 0
            if stale == _PATIENCE:
                advance(recipe.steps - step)
                break
    network.load_state_dict(best)
    return [HeldOut(_predict(network, tasks).cpu(), tasks.target.cpu(), tasks.support.places) for tasks in held_out]


def _noise(draws: int, seed: int, device: torch.device) -> Noise:
    generator = torch.Generator(device).manual_seed(seed)
    return lambda shape: torch.randn(draws, *shape, generator=generator, device=device)


@torch.no_grad()
def _predict(network: Network, tasks: Tasks) -> Tensor:
    device = tasks.target.device
    with reduced_precision(device):
        return network(tasks, _noise(LATENT_DRAWS, 0, device))[0]


def _score(network: Network, batches: list[Tasks]) -> float:
    return sum(float(mixture_surprise(_predict(network, t), t.target, network.recipe).sum()) for t in batches)
