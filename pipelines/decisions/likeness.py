"""Which districts move together, and which past slices looked like the present one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
import xarray as xr

from data_schemas.calendars import calendar_of, spell
from data_schemas.errors import InputError
from data_schemas.named_times import locate
from data_schemas.observations import space_of
from forecasting.excerpts import MOST_VALUES
from forecasting.gaussian.layout import MOST_ROWS, Layout, lay_out
from forecasting.likelihoods import LIKELIHOODS
from forecasting.series import Series, TooLittleData, UnsuitableData
from pipelines.estimates.names import Names
from pipelines.series import series_of


@dataclass(frozen=True)
class Likeness:
    layout: Layout
    labels: list[str]
    rows: Names | np.ndarray  # the places' names, or the slices' times

    def nearest(self, label: str, count: int = 5) -> pd.Series:
        """The rows likeliest to be among the `count` most like a place (by id or name) or a time, with that chance."""
        row = self.rows.number(label) if isinstance(self.rows, Names) else locate(self.rows, label)
        try:
            chances = pd.Series(self.layout.among_nearest(row, count), self.labels, name="chance")
        except TooLittleData as fault:
            raise InputError(f"Nothing is like {self.labels[row]}: {fault}. Choose another.") from None
        return chances[chances > 0].nlargest(count)


def alike_places(observations: xr.Dataset, *, axes: int = 2, seed: int = 0) -> Likeness:
    """Districts or stations by when they rise and fall, whatever their size and the size of their swings."""
    if len(space := space_of(observations)) > 1:
        raise InputError("A grid has no named places to lay out. Use alike_times, or give districts or stations.")
    values = _encoded(series_of(observations))
    values = values - values.nanmean(0)
    values = values / values.square().nanmean(0).sqrt().clamp(min=1e-4)
    names = Names.of(observations, space[0])
    labels = [names.label(np.array([number])) for number in range(len(names.ids))]
    return Likeness(_layout(values.T, axes, seed), labels, names)


def alike_times(observations: xr.Dataset, *, axes: int = 2, seed: int = 0) -> Likeness:
    """The latest slices, by their whole map."""
    series = series_of(observations)
    values, times = _encoded(series), observations["time"].values
    labels = [spell(int(label), calendar_of(times)) for label in series.labels[-len(values) :]]
    return Likeness(_layout(values, axes, seed), labels, times[-len(values) :])


def _encoded(series: Series) -> torch.Tensor:
    """The latest slices (time, site) on the models' own scale, which for rain and counts is logarithmic."""
    slices = int(np.clip(MOST_VALUES // series.support.sites, 24, MOST_ROWS))
    values, likelihood = series.load(max(0, len(series) - slices), len(series)).values, LIKELIHOODS[series.kind]
    return likelihood.encode(torch.tensor(values), likelihood.units(values[np.isfinite(values)]))


def _layout(table: torch.Tensor, axes: int, seed: int) -> Layout:
    try:
        return lay_out(table.numpy(), axes=axes, seed=seed)
    except (TooLittleData, UnsuitableData) as fault:
        raise InputError(f"The observations cannot be laid out: {fault}") from None
