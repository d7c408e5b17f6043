"""A trained model: its networks, calibration and correlation."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from forecasting import noise
from forecasting.calibration import Calibration
from forecasting.correlation import Correlation
from forecasting.devices import Spread, best_device, repeatable
from forecasting.network import Network
from forecasting.neural.latents import Noise
from forecasting.places import Box
from forecasting.predictive import Predictive
from forecasting.recipe import Recipe
from forecasting.record import Record, memory
from forecasting.series import VALUES_PER_READ, Series
from forecasting.supports import Cells
from forecasting.tasks import tasks_at
from forecasting.tiles import Tile, tile_side, tiles_of
from forecasting.training import LATENT_DRAWS


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    networks: list[Network]
    calibration: Calibration
    correlation: Correlation
    seen: Tensor  # (*space): observed at some time in training
    cutoff: int  # the label of the last slice it was trained on

    @property
    def device(self) -> torch.device:
        return self.networks[0].first_guess.error.device

    def to(self, device: torch.device) -> Self:
        if device.type == self.device.type:
            return self
        return replace(self, networks=[deepcopy(network).to(device) for network in self.networks])

    def predict(self, series: Series) -> Predictive:
        """The forecast from the last slice of `series`."""
        return Predictive.joined(list(self.predict_tiles(series)))

    def predict_at(self, series: Series, sites: Tensor) -> Predictive:
        """The same at some sites. Of a large grid, only the tiles around them are forecast."""
        if not self.cuts(series, self._tile_side):
            return self.predict(series).select(sites)
        wanted = series.support.places.select(sites)
        parts = self.predict_tiles(series, wanted.box)
        found = Predictive.joined(
            [part.select(torch.isin(part.places.keys, wanted.keys).nonzero()[:, 0]) for part in parts]
        )
        return found.select(torch.searchsorted(found.places.keys, wanted.keys))

    def predict_tiles(
        self, series: Series, within: Box | None = None, spread: Spread | None = None
    ) -> Iterator[Predictive]:
        """The same in tiles that fit in memory, covering at least the box `within`."""
        if not self.cuts(series, self._tile_side):
            return self.predict_each(series, [len(series) - 1])
        self._require_after_cutoff(series, len(series) - 1)
        within = within or Box.at((0, 0), max(series.support.shape), series.support.shape)
        start = max(0, len(series) - 1 - memory(self.recipe))
        tiles = tiles_of(series, self.recipe, self._tile_side, within, self.device)
        loaded = (replace(tile, series=tile.series.load(start, len(series))) for tile in tiles)
        if spread:
            return spread(partial(_predict_elsewhere, self.to(torch.device("cpu"))), loaded)
        return map(self.predict_tile, loaded)

    def predict_each(self, series: Series, origins: Sequence[int]) -> Iterator[Predictive]:
        """The forecasts from the slices `origins`, in ascending order. None depends on a slice after its own."""
        self._require_after_cutoff(series, origins[0])
        if self.cuts(series, self._tile_side):
            yield from (self.predict(series.until(origin)) for origin in origins)
            return
        start = stop = 0
        for origin in origins:
            if origin >= stop:
                start = max(0, origin - memory(self.recipe))
                stop = min(origins[-1], origin + VALUES_PER_READ // series.support.sites) + 1
                record = Record.of(series.load(start, stop), self.recipe, origin - start).to(self.device)
            yield self._predictive(record, origin - start, int(series.labels[origin]), None)

    def predict_tile(self, tile: Tile) -> Predictive:
        origin, flow = len(tile.series) - 1, None if tile.flow is None else tile.flow.to(self.device)
        record = Record.of(tile.series, self.recipe, origin).to(self.device)
        return self._predictive(record, origin, int(tile.series.labels[origin]), flow).select(tile.inner)

    def cuts(self, series: Series, side: int) -> bool:
        """Whether `series` can be forecast in boxes of this side, and is large enough for that to pay."""
        return self.recipe.local and isinstance(series.support, Cells) and series.support.sites > 1.5 * side**2

    @property
    def _tile_side(self) -> int:
        return tile_side(self.recipe, len(self.networks) * (LATENT_DRAWS if self.recipe.latent else 1))

    def _require_after_cutoff(self, series: Series, origin: int) -> None:
        if series.labels[origin] < self.cutoff:
            raise ValueError("a model cannot forecast from before the end of its training data")

    @torch.no_grad()
    def _predictive(self, record: Record, origin: int, label: int, flow: Tensor | None) -> Predictive:
        recipe, support = self.recipe, record.support
        tasks = tasks_at(record, recipe, np.array([origin]), flow)
        with repeatable():
            draws = [
                each(tasks, self._noise(n, label, support.corner))[0][:, 0] for n, each in enumerate(self.networks)
            ]
        # Networks vary fastest, so that a few members already span them all.
        raw = self.calibration(torch.stack(draws, 1).flatten(0, 1))
        covered = support.covered(tasks.present[0, 0] > 0, self.seen)
        at_origin = torch.tensor([lead == 0 for lead in recipe.leads], device=self.device)[:, None]
        observed = record.values[origin].where(at_origin, torch.nan)
        return Predictive(
            likelihood=recipe.likelihood,
            units=recipe.units,
            leads=recipe.leads,
            raw=raw,
            fixed=observed.isfinite() | ~covered,
            fixed_values=observed,
            correlation=self.correlation,
            places=support.places,
            origin=label,
        )

    def _noise(self, network: int, label: int, corner: tuple[int, int]) -> Noise:
        """Latent draws in opposite pairs, keyed by position like the members' noise."""

        def draw(shape: torch.Size) -> Tensor:
            stream = torch.tensor(noise.key("latent", self.recipe.seed, label, network), device=self.device)
            keys = noise.substreams(noise.substreams(stream, LATENT_DRAWS // 2), shape[1])
            row, column = (cells // 2 ** max(len(self.recipe.widths) - 2, 0) for cells in corner)
            fields = noise.lattice(keys, range(row, row + shape[2]), range(column, column + shape[3]))[:, None]
            return torch.cat([fields, -fields])

        return draw


def _predict_elsewhere(model: Model, tile: Tile) -> Predictive:
    return model.to(best_device()).predict_tile(tile).to(torch.device("cpu"))
