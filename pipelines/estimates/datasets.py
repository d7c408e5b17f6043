"""Estimates as xarray datasets."""

from typing import Any

import numpy as np
import xarray as xr

from pipelines.estimates.estimate import Estimate
from pipelines.estimates.monte_carlo import Summary
from pipelines.estimates.setting import Period


def as_dataset(estimate: Estimate) -> xr.Dataset:
    dataset = summary_dataset(
        estimate.summary, ("place", "period"), estimate.levels, estimate.thresholds, estimate.units
    )
    dataset["covered"] = "place", estimate.covered, {"long_name": "share of the place that has a forecast"}
    dataset["members"] = "place", np.int32(estimate.members), {"long_name": "members behind the inexact figures"}
    described = {key: value for key, value in estimate.described.items() if value is not None and key != "units"}
    dataset.attrs = {"title": estimate.title} | described
    return dataset.assign_coords(labels(estimate.places, estimate.names, estimate.periods))


def summary_dataset(
    summary: Summary, dims: tuple, levels: tuple[float, ...], thresholds: tuple[float, ...], units: str | None
) -> xr.Dataset:
    own = {"units": units} if units else {}
    kinds = {"mean": ((), own), "quantiles": (("level",), own), "exceedance": (("threshold",), {"units": "1"})}
    variables = {}
    for name, values in summary.arrays().items():
        figure = name.removesuffix("_error")
        meaning = figure if name == figure else f"Monte Carlo standard error of the {figure}"
        variables[name] = (*dims, *kinds[figure][0]), values, {"long_name": meaning, **kinds[figure][1]}
    dataset = xr.Dataset(variables, {"level": list(levels), "threshold": ("threshold", list(thresholds), own)})
    return dataset.drop_dims([dim for dim in ("level", "threshold") if not dataset.sizes[dim]])


def labels(places: list[str], names: list[str], periods: list[Period]) -> dict[str, Any]:
    """The coordinates of the dimensions `place` and `period`."""
    first, last, start, end = zip(*periods, strict=True)
    return {
        "place": places,
        "place_name": ("place", names),
        "period": [str(period) for period in periods],
        "first_lead": ("period", np.array(first, np.int32)),
        "last_lead": ("period", np.array(last, np.int32)),
        "start": ("period", list(start)),
        "end": ("period", list(end)),
    }
