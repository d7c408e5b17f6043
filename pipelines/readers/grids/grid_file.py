"""One open grid file, whose slices come out as (slice, y, x) whatever its own order."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import xarray as xr

from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from pipelines.readers.coordinate_systems import Region
from pipelines.readers.grids.files import choose_variable, open_dataset
from pipelines.readers.grids.space import crop, read_layout
from pipelines.readers.grids.times import Times, read_times
from pipelines.readers.reading import Findings
from pipelines.readers.unpacking import refusing_damage
from pipelines.store.files import NETCDF_LOCK

Timing = Callable[[xr.Dataset, str, tuple[str, ...], Path, DataSettings], Times]


class GridFile:
    def __init__(
        self, path: Path, data: DataSettings, region: Region | None, findings: Findings, timing: Timing = read_times
    ) -> None:
        self.path, self.findings = path, findings
        with NETCDF_LOCK, refusing_damage(path), ExitStack() as cleanup:
            self.dataset = open_dataset(path, cleanup)
            self.name = choose_variable(self.dataset, data.variable, path)
            self.layout, self.space = read_layout(self.dataset, self.name, path, data.crs)
            self.times = timing(self.dataset, self.name, self.space, path, data)
            self.window: dict[str, np.ndarray] = {}
            self.inside: np.ndarray | None = None
            if region:
                self._crop(region)
            self.varying = [self.name]
            for name in data.covariates or ():
                self._add_covariate(name)
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        with NETCDF_LOCK:
            self._cleanup.close()

    @property
    def field(self) -> xr.DataArray:
        return self.dataset[self.name]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.field.sizes[dim] for dim in self.space)

    @property
    def resolution(self) -> float:
        """The least difference between values that its packing can express."""
        return abs(float(self.field.encoding.get("scale_factor", 0))) if self._packed else 0.0

    @property
    def _packed(self) -> bool:
        encoding = self.field.encoding
        return np.dtype(encoding.get("rasterio_dtype") or encoding.get("dtype", float)).kind in "iu"

    @property
    def valid_range(self) -> tuple[float, float]:
        """CF counts what lies outside as missing. Given as integers, the range applies before unpacking."""
        attributes, encoding = self.field.attrs, self.field.encoding
        stated = attributes.get("valid_range", [attributes.get(f"valid_{end}") for end in ("min", "max")])
        ends = [-np.inf, np.inf]
        for i, end in enumerate(stated if np.size(stated) == 2 else ()):
            if isinstance(end, int | np.integer) and self._packed:
                ends[i] = int(end) * encoding.get("scale_factor", 1) + encoding.get("add_offset", 0)
            elif isinstance(end, int | float | np.number):
                ends[i] = float(end)
        return min(ends) - self.resolution / 2, max(ends) + self.resolution / 2

    def read(self, name: str, positions: np.ndarray) -> np.ndarray:
        """The slices at these ascending positions in `times.labels`."""
        values, dims = self.dataset[name].variable, self.times.dims
        with NETCDF_LOCK, refusing_damage(self.path):
            if len(dims) == 1:
                unbroken = positions[-1] - positions[0] + 1 == len(positions)
                return self._load(
                    values.isel({dims[0]: slice(positions[0], positions[-1] + 1) if unbroken else positions})
                )
            shape = [values.sizes[dim] for dim in dims]
            places = [dict(zip(dims, np.unravel_index(position, shape), strict=True)) for position in positions]
            return np.stack([self._load(values.isel(place)) for place in places])

    def valid(self, positions: np.ndarray, findings: Findings) -> np.ndarray:
        """`read` for the file's own variable, with NaN outside its valid range."""
        values, (low, high) = self.read(self.name, positions), self.valid_range
        if (invalid := (values < low) | (values > high)).any():
            findings.count("Values outside the file's valid range read as missing", invalid.sum())
            values[invalid] = np.nan
        return values

    def _load(self, values: xr.Variable) -> np.ndarray:
        for dim in [str(dim) for dim in values.dims if dim not in (*self.space, *self.times.dims, "expver")]:
            if values.sizes[dim] > 1 and dim not in ("number", "realization"):
                raise InputError(f'{self.path} has {values.sizes[dim]} values of "{dim}". Save one of them by itself.')
            if values.sizes[dim] > 1:
                self.findings.note(f'Of the {values.sizes[dim]} ensemble members in "{dim}", the first is read.')
            values = values.isel({dim: 0})
        values = values.load()
        if "expver" in values.dims:  # Final and preliminary ERA5, each missing where the other is present.
            versions = [values.isel(expver=i) for i in range(values.sizes["expver"])]
            values = versions[0]
            for version in versions[1:]:
                values = values.fillna(version)
        array = values.transpose(..., *self.space).values.astype(float)
        return array if self.inside is None else np.where(self.inside, array, np.nan)

    def _crop(self, region: Region) -> None:
        self.window, self.inside = crop(self.layout, self.space, region, self.path)
        self.dataset, self.layout = self.dataset.isel(self.window), self.layout.isel(self.window)
        x = self.layout[self.space[1]]
        if x.attrs.get("standard_name") == "longitude" and (np.diff(self.window[self.space[1]]) < 0).any():
            self.layout = self.layout.assign_coords(
                {x.name: (x.dims, region.west + region.eastward(x.values, 90), x.attrs)}
            )

    def _add_covariate(self, name: str) -> None:
        values = self.dataset.data_vars.get(name)
        if values is None or name == self.name or not set(self.space) <= set(values.dims):
            raise InputError(f'{self.path} has no other grid "{name}". Correct data.covariates.')
        if set(self.times.dims) <= set(values.dims):
            self.varying.append(name)
        else:
            attributes = {key: values.attrs[key] for key in ("units", "long_name") if key in values.attrs}
            self.layout[name] = (self.space, self._load(values.variable).astype(np.float32), attributes)


def opener(
    data: DataSettings, region: Region | None, findings: Findings, cleanup: ExitStack, timing: Timing = read_times
) -> Callable[[Path], GridFile]:
    """Keeps the last few files open, since slices are asked for in order."""
    recent: dict[Path, GridFile] = {}

    def close(keep: int = 0) -> None:
        while len(recent) > keep:
            recent.pop(next(iter(recent))).close()

    def open_file(path: Path) -> GridFile:
        recent[path] = recent.pop(path) if path in recent else GridFile(path, data, region, findings, timing)
        close(keep=2)
        return recent[path]

    cleanup.callback(close)
    return open_file
