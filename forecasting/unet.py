"""The U-Net, with optional Gaussian latent fields. It pools nothing over the domain, so it can run in tiles."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

LATENT_CHANNELS = 4

Noise = Callable[[torch.Size], Tensor]  # standard normal (draw, task, channel, row, column) for the last four


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.SiLU())


class LatentFields(nn.Module):
    """Gaussian fields whose prior comes from the context, and whose posterior sees the targets too."""

    def __init__(self, width: int, evidence: int) -> None:
        super().__init__()
        self.prior = nn.Conv2d(width, 2 * LATENT_CHANNELS, 1)
        self.posterior = nn.Sequential(_convolution(width + evidence, width), nn.Conv2d(width, 2 * LATENT_CHANNELS, 1))
        self.mix = nn.Conv2d(LATENT_CHANNELS, width, 3, padding=1)

    def forward(self, hidden: Tensor, noise: Noise, evidence: Tensor | None) -> tuple[Tensor, Tensor]:
        """`hidden` once for each draw, (draw × task, ...), and each task's divergence of posterior from prior."""
        source = prior = _normal(self.prior(hidden))
        if evidence is not None:
            pooled = functional.avg_pool2d(evidence, evidence.shape[2] // hidden.shape[2])
            source = _normal(self.posterior(torch.cat([hidden, pooled.to(hidden.dtype)], 1)))
        fields = source.mean + source.stddev * noise(source.mean.shape)
        mixed = for_each_draw(hidden, len(fields)) + self.mix(fields.flatten(0, 1))
        return mixed, torch.distributions.kl_divergence(source, prior).sum((1, 2, 3))


def _normal(raw: Tensor) -> torch.distributions.Normal:
    mean, spread = raw.float().chunk(2, 1)
    return torch.distributions.Normal(mean, 0.05 + 0.95 * spread.sigmoid(), validate_args=False)


class UNet(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...], evidence: int | None) -> None:
        """`evidence` is the number of channels that describe the targets, or None for a network without latents."""
        super().__init__()
        self.stride = 2 ** (len(widths) - 1)
        self.down = nn.ModuleList(_convolution(before, after) for before, after in pairwise((inputs, *widths)))
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(_convolution(width, width) for width in widths)
        self.latent = LatentFields(widths[-2], evidence) if evidence else None

    def forward(self, raster: Tensor, noise: Noise, evidence: Tensor | None) -> tuple[Tensor, Tensor]:
        """Features (draw × task, channel, row, column), and the latents' divergence (task,)."""
        tasks, _, rows, columns = raster.shape
        hidden, skips = self._padded(raster), []
        for level, down in enumerate(self.down):
            hidden = down(functional.avg_pool2d(hidden, 2) if level else hidden)
            skips.append(hidden)
        hidden = hidden + self.up[-1](hidden)
        divergence = torch.zeros(tasks, device=raster.device)
        for level in reversed(range(len(self.narrow))):
            coarse = functional.interpolate(self.narrow[level](hidden), scale_factor=2.0).to(hidden.dtype)
            hidden = coarse + for_each_draw(skips[level], len(coarse) // tasks)
            if self.latent and level == len(self.narrow) - 1:
                hidden, divergence = self.latent(hidden, noise, None if evidence is None else self._padded(evidence))
            hidden = hidden + self.up[level](hidden)
        return hidden.movedim(1, -1)[:, :rows, :columns].movedim(-1, 1), divergence

    def _padded(self, raster: Tensor) -> Tensor:
        # Padding and cutting with the channels last keeps the gradients in that faster layout too.
        rows, columns = (-size % self.stride for size in raster.shape[2:])
        return functional.pad(raster.movedim(1, -1).contiguous(), (0, 0, 0, columns, 0, rows)).movedim(-1, 1)


def for_each_draw(values: Tensor, draws: int) -> Tensor:
    """(task, ...) to (draw × task, ...)."""
    return values if draws == 1 else torch.cat([values] * draws)
