"""How a network's layers are laid out: on a plane or along a line, shallow or deep."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional


class Activation(nn.Module):
    """SiLU. Outside training it overwrites its input: on a large grid, new memory costs more than the arithmetic."""

    def forward(self, hidden: Tensor) -> Tensor:
        return functional.silu(hidden, inplace=not hidden.requires_grad)


class Residual(nn.Sequential):
    """Adds its layers' output to their input. It starts as the identity, so depth does not slow early training."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__(*layers)
        for weights in layers[-1].parameters():
            nn.init.zeros_(weights)

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + super().forward(hidden)


@dataclass(frozen=True)
class Layers:
    """The defaults are the forecaster's, which has a first guess to start from and little data to learn from."""

    kernel: tuple[int, int] = (3, 3)  # a line is a raster of one row
    depth: int = 0  # further residual blocks at each stage
    latents: int = 4  # channels

    def pooling(self, times: int = 1) -> tuple[int, int]:
        """The rows and columns that merge into one cell when the raster is halved so many times."""
        return 2**times if self.kernel[0] > 1 else 1, 2**times if self.kernel[1] > 1 else 1

    def convolution(self, inputs: int, outputs: int) -> nn.Conv2d:
        return nn.Conv2d(inputs, outputs, self.kernel, padding=(self.kernel[0] // 2, self.kernel[1] // 2))

    def stage(self, inputs: int, outputs: int) -> nn.Sequential:
        return nn.Sequential(self.convolution(inputs, outputs), Activation(), *self.blocks(outputs))

    def blocks(self, width: int) -> list[Residual]:
        return [
            Residual(self.convolution(width, width), nn.SiLU(), self.convolution(width, width))
            for _ in range(self.depth)
        ]
