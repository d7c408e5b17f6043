"""The neural process: support → U-Net → support → likelihood head, beside a path over each site's own context."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from forecasting.first_guess import FirstGuess
from forecasting.recipe import Recipe
from forecasting.tasks import Tasks
from forecasting.unet import Noise, UNet, for_each_draw


class Network(nn.Module):
    def __init__(self, recipe: Recipe, levels: int, others: int) -> None:
        super().__init__()
        self.recipe, self.channels = recipe, (levels, others)
        leads, hidden, widths = len(recipe.leads), recipe.hidden, recipe.widths
        self.first_guess = FirstGuess(levels, others, leads)
        self.own = nn.Linear(levels + others, hidden)
        self.joint = nn.Linear(hidden, hidden)
        self.head = nn.Linear(hidden, recipe.likelihood.parameters * leads)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        if widths:
            # With the density, that makes a round number of channels, which convolutions run faster on.
            self.shared = nn.Linear(hidden, widths[0] - 1)
            self.unet = UNet(widths[0], widths, leads + 1 if recipe.latent else None)
            self.gathered = nn.Linear(widths[0], hidden)

    def forward(self, tasks: Tasks, noise: Noise, *, posterior: bool = False) -> tuple[Tensor, Tensor]:
        """The likelihood's parameters (draw, task, parameter, lead, site), and the latents' divergence (task,).

        With `posterior`, the latents are drawn having seen the targets.
        """
        with torch.autocast(tasks.levels.device.type, enabled=False):
            features, guess = self.first_guess(tasks)
        own = functional.silu(self.own(features.mT.contiguous()))
        joint, divergence = self.joint(own), guess.new_zeros(len(guess))
        if self.recipe.widths:
            raster = tasks.support.encode(self.shared(own).mT, tasks.present)
            raster, divergence = self.unet(raster, noise, self._evidence(tasks, guess) if posterior else None)
            joint = for_each_draw(joint, len(raster) // len(own)) + self.gathered(tasks.support.from_raster(raster).mT)
        correction = self.head(functional.silu(joint) + for_each_draw(own, len(joint) // len(own)))
        correction = correction.mT.contiguous().float().unflatten(1, (-1, guess.shape[1])).unflatten(0, (-1, len(own)))
        error = self.first_guess.error
        start = torch.stack(torch.broadcast_tensors(*self.recipe.likelihood.first_guess(guess, error)), 1)
        # The location is corrected in units of the guess's own error, however small that is.
        reach = torch.stack([error, *[torch.ones_like(error)] * (start.shape[1] - 1)])
        return start + reach * correction, divergence

    def _evidence(self, tasks: Tasks, guess: Tensor) -> Tensor:
        surprise = (self.recipe.encode(tasks.target) - guess) / self.first_guess.error
        present = surprise.isfinite().any(1, keepdim=True).float()
        return tasks.support.encode(surprise.nan_to_num().clamp(-5, 5), present)
