"""What a neural process predicts at some points, given a context: maps, joint samples and their likelihood."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from forecasting.calibration import Calibration
from forecasting.correlation import Correlation
from forecasting.devices import repeatable
from forecasting.likelihoods import Likelihood
from forecasting.network import Network
from forecasting.neural.functions import as_numbers, check_values, point_tasks
from forecasting.neural.point_sets import PointSets
from forecasting.noise import key
from forecasting.places import Places
from forecasting.predictive import Predictive
from forecasting.series import UnsuitableData

_MAP_DRAWS = 256
_CELLS_AT_ONCE = {"cpu": 2**14, "cuda": 2**20}  # what fits the cache, and what fills a GPU


@dataclass(frozen=True)
class Prediction:
    """Arrays that go in or come out end in (task, target), or in (target,) if a single task was given."""

    network: Network
    calibration: Calibration
    support: PointSets  # of the context's points, then the targets'
    context: Tensor  # (task, point)
    wanted: Tensor  # (task, target), or (target,): False where a target only pads its task
    longest_chain: int

    def mean(self) -> np.ndarray:
        return self._shaped(self._maps.mean()[0])

    def quantile(self, levels: list[float]) -> np.ndarray:
        """(level, ...), in the order given."""
        if not len(levels) or not all(0 < level < 1 for level in levels):
            raise UnsuitableData(f"levels must lie between 0 and 1, which {levels} do not")
        ascending, order = np.unique(levels, return_inverse=True)
        return self._shaped(self._maps.quantile(ascending.tolist())[:, 0])[order]

    def sample(self, members: int, seed: int = 0, *, autoregressive: bool = False, noise: bool = True) -> np.ndarray:
        """Joint samples (member, ...). Without `noise`, the function behind each: the mean that its values have.

        A conditional process draws each target by itself, unless it is `autoregressive`: then each value drawn joins
        the context of the next (Bruinsma et al., 2023).
        """
        if members < 1:
            raise UnsuitableData(f"members must be 1 or more, not {members}")
        generator, (tasks, targets) = self._generator(seed), self._size
        scores = torch.randn(
            members * tasks, 1, targets, generator=self._generator(seed, "noise"), device=generator.device
        )
        if autoregressive:
            stepwise, raw = self._chain(lambda own, at: self._of(own).from_normal(scores[..., at]), members, generator)
            raw = stepwise if noise else raw
        else:
            raw = self._draws(members, generator)[0].flatten(0, 1)
        drawn = self._of(raw).from_normal(scores) if noise else self._of(raw).mean
        return self._shaped(drawn.reshape(members, -1))

    def log_likelihood(self, y: Any, seed: int = 0, *, autoregressive: bool = False, draws: int = 512) -> np.ndarray:
        """The log of each task's joint density at `y`, over the number of its values.

        For a latent process it is estimated from `draws`, and errs low. A trained posterior proposes them.
        """
        recipe, generator = self.network.recipe, self._generator(seed)
        y = as_numbers(y, "y", self.context.device).float()
        if y.shape != self.wanted.shape:
            raise UnsuitableData(f"y has shape {tuple(y.shape)}, and the targets {tuple(self.wanted.shape)}")
        check_values(y, recipe.kind)
        y = y.where(self.wanted, torch.nan).view(self._size)
        if autoregressive:
            raw, weights = self._chain(lambda own, at: y[:, None, at], 1, generator)[0][None], y.new_zeros(())
        else:
            evidence = y if recipe.variational else None
            raw, weights = self._draws(draws if recipe.latent else 1, generator, evidence)
        each = self._of(raw).log_prob(y.nan_to_num()[:, None])[:, :, 0].where(y.isfinite(), 0).sum(2) + weights
        joint = (each.logsumexp(0) - math.log(len(each))) / y.isfinite().sum(1)
        return joint.reshape(self.wanted.shape[:-1]).cpu().numpy()

    @property
    def _size(self) -> tuple[int, int]:
        return len(self.context), self.wanted.shape[-1]

    @cached_property
    def _maps(self) -> Predictive:
        """Each target's own distribution, with the tasks side by side. Nothing is sampled from it."""
        recipe, fixed = self.network.recipe, torch.zeros_like(self.wanted).view(1, -1)
        raw = self._draws(_MAP_DRAWS if recipe.latent else 1, self._generator(0))[0].permute(0, 2, 3, 1, 4).flatten(3)
        nowhere = Places(*torch.zeros(3, fixed.numel(), dtype=torch.int64))
        return Predictive(
            recipe.likelihood, recipe.units, recipe.leads, raw, fixed, fixed.float(), Correlation.even(1), nowhere, 0
        )

    def _chain(
        self, value: Callable[[Tensor, Tensor], Tensor], repeats: int, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Add the targets to the context in a random order, with the `value` that their parameters and place give.

        The result is their parameters (repeat × task, parameter, 1, target) when their turn came, and at the end.
        """
        if self.network.recipe.latent:
            raise UnsuitableData(
                f"{self.network.recipe.name} draws jointly through its latents: leave out autoregressive"
            )
        order = torch.randperm(self._size[1], generator=generator, device=generator.device)[: self.longest_chain]
        context, wanted = self.context.repeat(repeats, 1), self.wanted.view(self._size).repeat(repeats, 1)
        known, targets = self.support.positions.repeat(repeats, 1, 1).split([context.shape[1], self._size[1]], 1)

        def parameters(at: Tensor) -> Tensor:
            support = replace(self.support, positions=torch.cat([known, at], 1))
            return replace(self, support=support, context=context)._draws(1, generator)[0][0]

        steps = []
        for at in order.split(1):
            steps.append(parameters(targets[:, at]))
            context = torch.cat([context, value(steps[-1], at)[:, 0].float().where(wanted[:, at], torch.nan)], 1)
            known = torch.cat([known, targets[:, at]], 1)
        last = parameters(targets)
        return last.index_copy(3, order, torch.cat(steps, 3)), last

    @torch.no_grad()
    def _draws(self, draws: int, generator: torch.Generator, evidence: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The targets' parameters (draw, task, parameter, 1, target), and the draws' log weights (draw, task)."""
        recipe, (tasks, sites), given = self.network.recipe, self.support.positions.shape[:2], self.context.shape[1]
        known = functional.pad(self.context, (0, sites - given), value=torch.nan)
        target = known * torch.nan if evidence is None else functional.pad(evidence, (given, 0), value=torch.nan)
        raw = known.new_empty(draws, tasks, recipe.likelihood.parameters, 1, sites - given)
        weights = known.new_zeros(draws, tasks)
        room = max(1, _CELLS_AT_ONCE[known.device.type] // max(sites, math.prod(self.support.shape)))
        for some, part in _blocks(draws if recipe.latent else 1, tasks, room):
            support = replace(self.support, positions=self.support.positions[part])

            def noise(shape: torch.Size, count: int = len(weights[some])) -> Tensor:
                return torch.randn(count, *shape, generator=generator, device=generator.device)

            with repeatable():
                batch = point_tasks(support, known[part], target[part], recipe)
                drawn, latents = self.network.with_latents(batch, noise, posterior=evidence is not None)
            raw[some if latents else slice(None), part] = self.calibration(drawn[..., given:])
            weights[some, part] = latents.log_weights() if latents else 0
        return raw, weights

    def _of(self, raw: Tensor) -> Likelihood:
        return self.network.recipe.likelihood.of(raw, self.network.recipe.units)

    def _generator(self, *stream: int | str) -> torch.Generator:
        return torch.Generator(self.context.device).manual_seed(key(*stream))

    def _shaped(self, values: Tensor) -> np.ndarray:
        return values.float().unflatten(-1, self.wanted.shape).where(self.wanted, torch.nan).cpu().numpy()


def _blocks(draws: int, tasks: int, room: int) -> Iterator[tuple[slice, slice]]:
    """Draws and tasks in blocks of at most `room` pairs."""
    together = max(1, room // draws)
    for task in range(0, tasks, together):
        for draw in range(0, draws, room):
            yield slice(draw, draw + room), slice(task, task + together)
