"""Opening one grid file, and finding the variable to forecast in it."""

import importlib.util
import math
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

import xarray as xr

from data_schemas.errors import InputError, listing
from data_schemas.limits import check_limit
from data_schemas.units import names_rain
from pipelines.readers.inputs import format_of
from pipelines.readers.unpacking import unpack

# These are local to NOAA's MRMS, so ecCodes has no name for them. The key is (discipline, category, number).
MRMS_PRODUCTS: dict[tuple, tuple[str, str]] = {(209, 6, 1): ("PrecipRate", "mm h-1")}
NAMELESS = ("band_data", "unknown", "Band1", "__xarray_dataarray_variable__")
GRIB_KEYS = ["discipline", "parameterCategory", "parameterNumber"]


def open_dataset(path: Path, cleanup: ExitStack) -> xr.Dataset:
    """Unpacked and masked, but with raw times, and with nothing read until the sizes have been checked."""
    engine, source = format_of(path), path
    if path.suffix.lower() == ".gz":
        source = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / path.stem
        with source.open("wb") as target:
            unpack(path, target)
    options: dict = {"decode_times": False, "decode_timedelta": False}
    if engine == "cfgrib":
        if importlib.util.find_spec("cfgrib") is None:
            raise InputError(
                f'{path} is GRIB, which needs an extra. In the Fieldcast checkout, run: pip install ".[grib]"'
            )
        options["backend_kwargs"] = {"indexpath": "", "read_keys": GRIB_KEYS, "errors": "raise"}
    elif engine == "rasterio":
        options = _geotiff_options(source, path)
    elif engine == "netcdf4":
        _check_whole(source, path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About other variables, and about metadata that is checked later.
        dataset = xr.open_dataset(source, engine=engine, cache=False, create_default_indexes=False, **options)
    cleanup.callback(dataset.close)
    for name, values in list(dataset.data_vars.items()):
        if product := MRMS_PRODUCTS.get(tuple(values.attrs.get(f"GRIB_{key}") for key in GRIB_KEYS)):
            dataset = dataset.drop_vars([name]).assign({product[0]: values.assign_attrs(units=product[1])})
    return dataset


def _geotiff_options(source: Path, path: Path) -> dict:
    import rasterio

    with warnings.catch_warnings(action="ignore"), rasterio.open(source) as raster:
        check_limit("cells in a slice", raster.width * raster.height, path, "Cut out the region that you need.")
        if raster.transform.is_identity or not raster.transform.is_rectilinear:
            raise InputError(f"{path} is not placed on a north-up map grid. Georeference it, or use gdalwarp.")
    return {"mask_and_scale": True}


def _check_whole(source: Path, path: Path) -> None:
    """netCDF-C reads the absent end of a classic file as zeros, which would pass for dry weather."""
    import netCDF4

    with netCDF4.Dataset(source) as file:
        if not file.data_model.startswith("NETCDF3"):
            return
        # The header holds at least the names and the attributes.
        parts: list = [file, *file.variables.values()]
        attributes = [(key, part.getncattr(key)) for part in parts for key in part.ncattrs()]
        header = 24 * len(parts) + sum(12 + len(k) + (len(v) if isinstance(v, str) else 4) for k, v in attributes)
        values = sum(math.prod(part.shape) * part.dtype.itemsize for part in file.variables.values())
    if source.stat().st_size < header + values:
        raise InputError(f"{path} is cut short. If it is still being written, wait; otherwise fetch it again.")


def choose_variable(dataset: xr.Dataset, wanted: str | None, path: Path) -> str:
    bounds = {values.attrs.get("bounds") for values in dataset.variables.values()}
    fields = [
        str(name)
        for name, values in dataset.data_vars.items()
        if values.ndim >= 2 and values.dtype.kind in "fiu" and name not in bounds
        if not str(name).lower().endswith(("bnds", "bounds")) and str(name).lower() not in _POSITIONS
    ]
    rain = [name for name in fields if is_rain(dataset[name])]
    if wanted:
        named = [name for name in fields if name == wanted] or [n for n in fields if n.lower() == wanted.lower()]
        nameless = len(fields) == 1 and fields[0] in NAMELESS
        if chosen := named or (fields if nameless else rain if wanted == "precipitation" and len(rain) == 1 else []):
            return chosen[0]
        raise InputError(f'{path} has no grid "{wanted}". It has {listing(fields) or "none"}. Set --variable.')
    most = max((dataset[name].ndim for name in fields), default=0)
    for candidates in (rain, [name for name in fields if dataset[name].ndim == most]):
        if len(candidates) == 1:
            return candidates[0]
    if not fields:
        raise InputError(f"{path} holds no grid. Give gauges or districts as a table.")
    raise InputError(f"{path} holds {listing(rain or fields)}. Choose one with --variable.")


def is_rain(values: xr.DataArray) -> bool:
    names = [values.name, values.attrs.get("standard_name"), values.attrs.get("long_name")]
    return any(isinstance(name, str) and names_rain(name) for name in names)


_POSITIONS = ("lat", "lon", "latitude", "longitude", "xlat", "xlong", "nav_lat", "nav_lon", "valid_time")
