"""An estimate as a table to read, CSV, JSON or NetCDF."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from pipelines.estimates import tables
from pipelines.estimates.estimate import Estimate
from pipelines.estimates.text import as_text
from pipelines.store.files import NETCDF_LOCK

if TYPE_CHECKING:
    import pandas as pd

MEDIA_TYPES = {"table": "text/plain", "csv": "text/csv", "json": "application/json", "netcdf": "application/x-netcdf"}


def encoded(estimate: Estimate, form: str) -> bytes:
    """`form` is one of MEDIA_TYPES."""
    match form:
        case "csv":
            return tables.csv_bytes(as_frame(estimate))
        case "json":
            return json.dumps(as_json(estimate), ensure_ascii=False, allow_nan=False).encode() + b"\n"
        case "netcdf":
            from pipelines.estimates.datasets import as_dataset

            dataset = as_dataset(estimate)
            encoding = {name: {"_FillValue": None} for name in dataset.coords}
            with NETCDF_LOCK:
                return bytes(dataset.to_netcdf(engine="netcdf4", encoding=encoding))
    return f"{as_text(estimate)}\n".encode()


def as_json(estimate: Estimate) -> dict[str, Any]:
    """Missing is None. Each row's quantiles and exceedances are in the order of `levels` and `thresholds`."""
    return estimate.described | {
        "levels": estimate.levels,
        "thresholds": estimate.thresholds,
        "rows": [*estimate.rows()],
    }


def as_frame(estimate: Estimate) -> "pd.DataFrame":
    """A row for each place and period."""
    import pandas as pd

    place, period = np.divmod(np.arange(len(estimate.places) * len(estimate.periods)), len(estimate.periods))
    figures = estimate.figure_names
    values = np.concatenate([estimate.summary.figures(), estimate.summary.figures("_error")], -1)[place, period]
    parts = [
        pd.DataFrame({"place": estimate.places, "name": estimate.names}).iloc[place],
        pd.DataFrame(estimate.periods).iloc[period],
        pd.DataFrame(tables.rounded(values), columns=[*figures, *(f"{name}_error" for name in figures)]),
        pd.DataFrame({"covered": tables.rounded(estimate.covered), "members": estimate.members}).iloc[place],
    ]
    shared = {name: getattr(estimate, name) for name in ("origin", "variable", "statistic", "units")}
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1).assign(**shared)
