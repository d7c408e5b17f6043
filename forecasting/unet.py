"""The U-Net, with optional Gaussian latent fields. It pools nothing over the domain, so it can run in tiles."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from forecasting.neural.latents import LatentFields, Latents, Noise, for_each_draw
from forecasting.neural.layers import Layers


class UNet(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...], evidence: int | None, layers: Layers) -> None:
        """`evidence` is the number of channels that describe the targets, or None for a network without latents."""
        super().__init__()
        self.layers, self.stride = layers, 2 ** (len(widths) - 1)
        self.down = nn.ModuleList(layers.stage(before, after) for before, after in pairwise((inputs, *widths)))
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(layers.stage(width, width) for width in widths)
        self.latent = LatentFields(widths[-2], evidence, layers, layers.pooling(len(widths) - 2)) if evidence else None

    def forward(self, raster: Tensor, noise: Noise, evidence: Tensor | None) -> tuple[Tensor, Latents | None]:
        """Features (draw × task, channel, row, column), and the latents behind them."""
        tasks, _, rows, columns = raster.shape
        hidden, skips, latents, pooling = self._padded(raster), [], None, self.layers.pooling()
        for level, down in enumerate(self.down):
            hidden = down(functional.avg_pool2d(hidden, pooling) if level else hidden)
            skips.append(hidden)
        hidden = hidden + self.up[-1](hidden)
        for level in reversed(range(len(self.narrow))):
            coarse = functional.interpolate(self.narrow[level](hidden), skips[level].shape[2:]).to(hidden.dtype)
            hidden = coarse.add_(for_each_draw(skips[level], len(coarse) // tasks))
            if self.latent and level == len(self.narrow) - 1:
                hidden, latents = self.latent(hidden, noise, None if evidence is None else self._padded(evidence))
            hidden = self.up[level](hidden).add_(hidden)
        return hidden.movedim(1, -1)[:, :rows, :columns].movedim(-1, 1), latents

    def _padded(self, raster: Tensor) -> Tensor:
        # Padding and cutting with the channels last keeps the gradients in that faster layout too.
        strides = self.layers.pooling(len(self.narrow))
        rows, columns = (-size % stride for size, stride in zip(raster.shape[2:], strides, strict=True))
        return functional.pad(raster.movedim(1, -1).contiguous(), (0, 0, 0, columns, 0, rows)).movedim(-1, 1)
