"""The observations as one file for other programs."""

from pathlib import Path

import dask

from data_schemas.calendars import EPOCH
from data_schemas.geometry import with_cf_geometry
from pipelines.project import Project
from pipelines.store.files import NETCDF_LOCK, replacing


def write_observations(project: Project, snapshot: str, path: Path) -> None:
    """One snapshot as a CF NetCDF file, streamed a block at a time."""
    observations = project.observations.open(snapshot)
    dataset = with_cf_geometry(observations).reset_coords(["time_bounds", *{"crs"} & set(observations.coords)])
    dataset.attrs.update(Conventions="CF-1.11", title="Fieldcast observations", history=f"snapshot {snapshot}")
    for name, values in dataset.variables.items():
        if name in observations.data_vars:
            values.encoding.update(zlib=True, complevel=1)
            values.attrs.update({"grid_mapping": "crs"} if "crs" in dataset else {})
        elif name in ("time", "time_bounds"):
            values.encoding.update(_FillValue=None, units=EPOCH, dtype="float64")
        elif values.dtype.kind in "OUT":  # cdo skips a variable whose coordinate is a netCDF-4 string.
            values.encoding["dtype"] = "S1"
        else:
            values.encoding["_FillValue"] = None
    if dataset["time"].dtype.kind == "M":
        dataset["time"].attrs["units_metadata"] = "leap_seconds: none"
    with replacing(Path(path)) as partial, NETCDF_LOCK, dask.config.set(scheduler="synchronous"):
        dataset.to_netcdf(partial, engine="netcdf4", unlimited_dims=["time"])
