"""The neural process: support → U-Net → support → likelihood head, beside a path over each site's own context."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from forecasting.first_guess import FirstGuess
from forecasting.neural.latents import Latents, Noise, for_each_draw
from forecasting.neural.layers import Activation, Layers
from forecasting.recipe import Recipe
from forecasting.tasks import Tasks
from forecasting.unet import UNet


class Evidence(NamedTuple):
    """What a posterior is told of the targets."""

    errors: Tensor  # (task, lead, site): of the first guess, in units of its usual error
    present: Tensor  # (task, 1, site): 1 where a site has a target


class Network(nn.Module):
    """Its encoder is convolutional. `SetNetwork` has the others."""

    def __init__(self, recipe: Recipe, levels: int, others: int, layers: Layers | None = None) -> None:
        super().__init__()
        self.recipe, self.channels = recipe, (levels, others)
        leads, hidden = len(recipe.leads), recipe.hidden
        self.first_guess = FirstGuess(levels, others, leads)
        self.activation = Activation()
        self.own = nn.Linear(levels + others, hidden)
        self.joint = nn.Linear(hidden, hidden)
        self.head = nn.Linear(hidden, recipe.likelihood.parameters * leads)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        if recipe.widths:
            self._add_encoder(layers or Layers())

    def forward(self, tasks: Tasks, noise: Noise, *, posterior: bool = False) -> tuple[Tensor, Tensor]:
        """The likelihood's parameters (draw, task, parameter, lead, site), and the latents' divergence (task,).

        With `posterior`, the latents are drawn having seen the targets.
        """
        raw, latents = self.with_latents(tasks, noise, posterior=posterior)
        return raw, latents.divergence() if latents and posterior else raw.new_zeros(raw.shape[1])

    def with_latents(self, tasks: Tasks, noise: Noise, *, posterior: bool) -> tuple[Tensor, Latents | None]:
        """The same parameters, and the latents from which they follow."""
        with torch.autocast(tasks.levels.device.type, enabled=False):
            features, guess = self.first_guess(tasks)
        own = self.activation(self.own(features.mT.flatten(0, 1))).unflatten(0, (len(features), -1))
        joint, latents = self.joint(own), None
        if self.recipe.widths:
            around, latents = self._encode(own, tasks, noise, self._evidence(tasks, guess) if posterior else None)
            joint = around.add_(for_each_draw(joint, len(around) // len(own)))
        correction = self.head(self.activation(joint).add_(for_each_draw(own, len(joint) // len(own))))
        correction = correction.mT.contiguous().float().unflatten(1, (-1, guess.shape[1])).unflatten(0, (-1, len(own)))
        return corrected(self.recipe, guess, self.first_guess.error, correction), latents

    def _add_encoder(self, layers: Layers) -> None:
        recipe, width = self.recipe, self.recipe.widths[0]
        # With the density, that makes a round number of channels, which convolutions run faster on.
        self.shared = nn.Linear(recipe.hidden, width - 1)
        self.unet = UNet(width, recipe.widths, len(recipe.leads) + 1 if recipe.latent else None, layers)
        self.gathered = nn.Linear(width, recipe.hidden)

    def _encode(
        self, own: Tensor, tasks: Tasks, noise: Noise, evidence: Evidence | None
    ) -> tuple[Tensor, Latents | None]:
        """From each site's own features (task, site, hidden), what the others tell it: (draw × task, site, hidden)."""
        raster = tasks.support.encode(self.shared(own).mT, tasks.present)
        raster, latents = self.unet(raster, noise, tasks.support.encode(*evidence) if evidence else None)
        return self.gathered(tasks.support.from_raster(raster).mT), latents

    def _evidence(self, tasks: Tasks, guess: Tensor) -> Evidence:
        errors = (self.recipe.encode(tasks.target) - guess) / self.first_guess.error
        return Evidence(errors.nan_to_num().clamp(-5, 5), errors.isfinite().any(1, keepdim=True).float())


def corrected(recipe: Recipe, guess: Tensor, error: Tensor, correction: Tensor) -> Tensor:
    """The parameters that a guess (task, lead, site) and its error (lead, 1) imply, plus a correction to each."""
    start = torch.stack(torch.broadcast_tensors(*recipe.likelihood.first_guess(guess, error)), 1)
    # The location is corrected in units of the guess's own error, however small that is.
    reach = torch.stack([error, *[torch.ones_like(error)] * (start.shape[1] - 1)])
    return torch.addcmul(start, reach, correction)
