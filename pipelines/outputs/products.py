"""The forecast file and the samples file of one predictive distribution."""

from pathlib import Path

import numpy as np
import xarray as xr

from data_schemas import forecasts
from data_schemas.forecasts import Provenance
from data_schemas.observations import variable_of
from data_schemas.settings import ForecastSettings
from forecasting.predictive import Predictive
from pipelines.outputs import axes
from pipelines.outputs.writer import Writer, writing

# Totals have no closed form. They are read off this many members, or fewer on a large grid, but at least those stored.
_MEMBERS_FOR_TOTALS = 1000
_VALUES_FOR_TOTALS = 50_000_000


def write_forecast(
    path: Path, predictive: Predictive, observations: xr.Dataset, settings: ForecastSettings, provenance: Provenance
) -> None:
    """`observations` end at the origin."""
    frame = _frame("forecast", observations, predictive, settings.members, provenance)
    frame.coords["quantile"] = axes.quantiles(settings.quantiles)
    products = [forecasts.MEMBERS, forecasts.MEAN, forecasts.QUANTILE, forecasts.TOTAL_QUANTILE]
    if settings.thresholds:
        units = observations[variable_of(observations)].attrs.get("units", "1")
        frame.coords["threshold"] = axes.thresholds(settings.thresholds, units)
        products += [forecasts.EXCEEDANCE, forecasts.TOTAL_EXCEEDANCE]
    with writing(path, observations, frame, products, mapped=True) as writer:
        writer.put(forecasts.MEAN, predictive.mean().numpy(force=True))
        writer.put(forecasts.QUANTILE, predictive.quantile(settings.quantiles).numpy(force=True).swapaxes(0, 1))
        drawn = max(settings.members, min(_MEMBERS_FOR_TOTALS, _VALUES_FOR_TOTALS // predictive.fixed.numel()))
        totals = _put_members(writer, predictive, settings.members, drawn, provenance.seed, totals=True)
        writer.put(forecasts.TOTAL_QUANTILE, np.quantile(totals, settings.quantiles, 0, method="inverted_cdf"))
        for index, threshold in enumerate(settings.thresholds):
            writer.put(forecasts.EXCEEDANCE, 1 - predictive.cdf(threshold).numpy(force=True), threshold=index)
            chance = np.where(np.isnan(totals[0]), np.nan, (totals > np.float32(threshold)).mean(0))
            writer.put(forecasts.TOTAL_EXCEEDANCE, chance, threshold=index)


def write_samples(
    path: Path, predictive: Predictive, observations: xr.Dataset, members: int, provenance: Provenance
) -> None:
    frame = _frame("samples", observations, predictive, members, provenance)
    with writing(path, observations, frame, [forecasts.MEMBERS], mapped=True) as writer:
        _put_members(writer, predictive, members, members, provenance.seed, totals=False)


def _frame(
    what: str, observations: xr.Dataset, predictive: Predictive, members: int, provenance: Provenance
) -> xr.Dataset:
    frame = axes.forecast_times(observations, observations.sizes["time"] - 1, predictive.leads)
    return frame.assign_coords(realization=axes.realizations(members)).assign_attrs(
        title=f"Fieldcast {what} of {variable_of(observations)} from {provenance.origin}",
        history=f"Issued by Fieldcast {provenance.fieldcast_version}",
        **provenance.attributes(),
    )


def _put_members(
    writer: Writer, predictive: Predictive, stored: int, drawn: int, seed: int, *, totals: bool
) -> np.ndarray:
    """Write the first `stored` of `drawn` members. Returns, if asked, each one's sum (member, site) over the leads."""
    ahead = forecasts.leads_in_totals(predictive.leads)
    sums, start = [], 0
    for group in predictive.sample_groups(drawn, seed):
        if start < stored:
            kept = group[: stored - start].numpy(force=True).swapaxes(0, 1)
            writer.put(forecasts.MEMBERS, kept, realization=slice(start, start + kept.shape[1]))
        if totals:
            sums.append(group[:, ahead].sum(1).numpy(force=True))
        start += len(group)
    return np.concatenate(sums) if sums else np.empty(0)
