"""Saving arrays and frames as the files that hold the same, so that the readers alone decide what they mean."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import cftime
import dask
import numpy as np
import pandas as pd
import xarray as xr

from data_schemas.calendars import EPOCH
from data_schemas.errors import InputError, listing
from pipelines.readers.grids.files import NAMELESS, is_rain
from pipelines.store.files import NETCDF_LOCK

Data: TypeAlias = xr.DataArray | xr.Dataset | pd.DataFrame | pd.Series | str | os.PathLike[str]

_NAMELESS = NAMELESS[-1]
_PACKING = ("dtype", "scale_factor", "add_offset", "_FillValue", "_Unsigned")


def saved(data: Data, stem: Path, variable: str | None) -> tuple[str, dict[str, object]]:
    """The file that holds the data, and the settings for what the object knew and the file cannot say."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data), {}
    stem.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(data, pd.DataFrame | pd.Series):
        return _table(data.to_frame(data.name or "value") if isinstance(data, pd.Series) else data, stem), {}
    if not isinstance(data, xr.DataArray | xr.Dataset):
        raise InputError(
            f"A {type(data).__name__} does not say when and where its values are. "
            "Give an xarray DataArray or Dataset, a pandas DataFrame, or the path of a file."
        )
    dataset = data if isinstance(data, xr.Dataset) else data.to_dataset(name=str(data.name or _NAMELESS))
    field = max((own for own in dataset.data_vars.values() if own.dtype.kind in "fiu"), key=np.ndim, default=None)
    times = [dim for dim in (field.dims if field is not None else ()) if _is_time(dataset.get_index(dim))]
    if field is not None and field.ndim <= 2 and len(times) == 1:
        return _listed(dataset, field.dims, str(times[0]), variable, stem)
    return _grid(dataset, stem), {}


def saved_boundaries(districts: pd.DataFrame | str | os.PathLike[str], stem: Path) -> str:
    if isinstance(districts, str | os.PathLike):
        return os.fspath(districts)
    if not isinstance(districts, pd.DataFrame):
        raise InputError(f"districts is a {type(districts).__name__}. Give a GeoDataFrame, or the path of a file.")
    stem.parent.mkdir(parents=True, exist_ok=True)
    frame: Any = _with_index(districts, "id")
    if not hasattr(frame, "to_crs"):
        frame.to_csv(path := stem.with_suffix(".csv"), index=False)
    else:
        text = (frame.to_crs(4326) if frame.crs else frame).to_json(drop_id=True, default=str)
        (path := stem.with_suffix(".geojson")).write_text(text, encoding="utf-8")
    return str(path)


def shapes_in(data: Data) -> pd.DataFrame | None:
    """Of a GeoDataFrame with a shape in every row: one row for each shape."""
    frame: Any = data
    return frame[~frame.geometry.to_wkb().duplicated().to_numpy()] if hasattr(frame, "to_crs") else None


def _is_time(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | xr.CFTimeIndex)


def _listed(
    dataset: xr.Dataset, dims: tuple, time: str, variable: str | None, stem: Path
) -> tuple[str, dict[str, object]]:
    """Districts or gauges along one dimension are a table, which has nowhere to state a unit."""
    kept = [name for name, own in dataset.variables.items() if own.ndim and set(own.dims) <= set(dims)]
    dataset = dataset.drop_vars([name for name in dataset.variables if name not in kept or name == "geometry"])
    settings: dict[str, object] = {"time_columns": [time]}
    if len(dims) == 2:
        settings["place_column"] = str(dims[dims.index(time) - 1])
    fields = [str(name) for name, own in dataset.data_vars.items() if own.ndim == len(dims)]
    fields = [variable] if variable in fields else fields
    units = {dataset[name].attrs.get("units", "1") for name in fields}
    if len(units) > 1:
        raise InputError(f"data holds {listing(fields)}, in different units. Choose one with --variable.")
    if units - {"1"}:
        settings["units"] = units.pop()
    if len(fields) == 1:
        settings["variable"] = "value" if fields == [_NAMELESS] else fields[0]
        settings |= {"kind": "precipitation"} if is_rain(dataset[fields[0]]) else {}
    return _table(dataset.to_dataframe().rename(columns={_NAMELESS: "value"}), stem), settings


def _table(frame: pd.DataFrame, stem: Path) -> str:
    frame = pd.DataFrame(frame.drop(columns=frame.columns[[str(kind) == "geometry" for kind in frame.dtypes]]))
    if isinstance(frame.columns, pd.MultiIndex):
        varied = [level for level in range(frame.columns.nlevels) if frame.columns.unique(level).size > 1]
        if len(varied) > 1:
            raise InputError("data has several levels of column headings. Stack it to one row for a place and period.")
        frame = frame.set_axis(frame.columns.get_level_values(varied[0] if varied else -1), axis=1)
    frame = _with_index(frame, "place" if _is_time(frame.columns) else "(first column)")
    headings = pd.Index(
        [str(name.start_time if isinstance(name, pd.Period) else name).strip() for name in frame.columns]
    )
    if headings.has_duplicates:
        raise InputError(f'data has two columns headed "{headings[headings.duplicated()][0]}". Rename or remove one.')
    columns = {heading: _storable(frame.iloc[:, number]) for number, heading in enumerate(headings)}
    pd.DataFrame(columns).to_parquet(path := stem.with_suffix(".parquet"), index=False)
    return str(path)


def _with_index(frame: pd.DataFrame, unnamed: str) -> pd.DataFrame:
    """With the index as columns, but for a level that only numbers the rows or repeats a column."""
    index, frame = frame.index, frame.reset_index(drop=True).set_axis(frame.columns.astype(object), axis=1)
    for level, name in reversed(list(enumerate(index.names))):
        values = index.get_level_values(level)
        if name not in frame.columns and (name is not None or index.nlevels > 1 or values.dtype.kind not in "iu"):
            frame.insert(0, name if name is not None else f"level {level}" if level else unnamed, values)
    return frame


def _storable(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    return column.astype("str") if column.dtype.kind == "O" else column


def _grid(dataset: xr.Dataset, stem: Path) -> str:
    dataset = dataset.copy()
    for name, index in dataset.indexes.items():
        if isinstance(index, pd.PeriodIndex):
            dataset[name] = index.start_time
        elif isinstance(index, pd.DatetimeIndex) and index.tz:
            dataset[name] = index.tz_convert(None)
    dataset.attrs, dataset.encoding = _attributes(dataset.attrs), {}
    path = stem.with_suffix(".nc")
    with NETCDF_LOCK, dask.config.set(scheduler="synchronous"):
        for values in dataset.variables.values():
            values.attrs, values.encoding = _attributes(values.attrs), _encoding(values)
        try:
            dataset.to_netcdf(path, engine="netcdf4")
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"data cannot be held as NetCDF: {error}") from None
    return str(path)


def _attributes(attributes: dict) -> dict:
    return {
        key: value for key, value in attributes.items() if np.asarray(value).dtype.kind in "iufU" and np.ndim(value) < 2
    }


def _encoding(values: xr.Variable) -> dict[str, Any]:
    """Packing tells the reader what counts as 0, so it is kept: but only while the values are still those it packed."""
    known = values.encoding
    encoding = {key: known[key] for key in ("grid_mapping", "bounds") if key in known and key not in values.attrs}
    if values.dtype.kind == "M" or (
        values.dtype == object and any(isinstance(one, cftime.datetime) for one in values.values.flat[:1])
    ):
        return encoding | {"units": EPOCH, "dtype": "float64"}
    if "scale_factor" in known and "_FillValue" in known and np.dtype(known.get("dtype", float)).kind in "iu":
        codes, limits = (values - known.get("add_offset", 0)) / known["scale_factor"], np.iinfo(known["dtype"])
        strays = (abs(codes - codes.round()) > 0.02) | (codes < limits.min - 0.5) | (codes > limits.max + 0.5)
        if not (strays | (codes.round() == known["_FillValue"])).any():
            return encoding | {key: known[key] for key in _PACKING if key in known}
    return encoding
