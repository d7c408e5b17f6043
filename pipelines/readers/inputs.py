"""Finding the input files, and telling what kind each is."""

import glob
import stat
from pathlib import Path

from data_schemas.errors import InputError
from pipelines.project_file import located
from pipelines.store.files import fingerprint

GRID_FORMATS = {
    **dict.fromkeys([".nc", ".nc3", ".nc4", ".cdf", ".netcdf"], "netcdf4"),
    **dict.fromkeys([".grib", ".grib1", ".grib2", ".grb", ".grb2"], "cfgrib"),
    **dict.fromkeys([".tif", ".tiff"], "rasterio"),
    ".zarr": "zarr",
}
TABLE_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".dat"], "text"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    ".json": "json",
}
_FORMATS = GRID_FORMATS | TABLE_FORMATS


def format_of(path: Path) -> str | None:
    named = _FORMATS.get(f".{path.name.lower().removesuffix('.gz').rpartition('.')[2]}")
    return named or ("zarr" if any((path / marker).exists() for marker in ("zarr.json", ".zgroup")) else None)


def is_grid(path: Path) -> bool:
    return format_of(path) in GRID_FORMATS.values()


def find_inputs(directory: Path, patterns: list[str], *, besides: Path | None = None) -> list[Path]:
    """The files that the patterns name, relative to the project. Its own store is never input."""
    found: dict[Path, None] = {}
    for pattern in patterns:
        path = located(directory, pattern)
        if path.exists() and (not path.is_dir() or format_of(path) == "zarr"):
            if format_of(path) is None:
                known = " ".join(_FORMATS)
                raise InputError(f"{path}: Fieldcast does not know this kind of file. Save it as one of: {known}")
            found[path] = None
            continue
        wanted = f"{glob.escape(str(path))}/**/*" if path.is_dir() else str(Path(pattern).expanduser())
        usable = _matching(directory, wanted, besides)
        if path.is_dir():  # Beside grids, a text file is a note on them.
            usable = list(filter(is_grid, usable)) or usable
        if not usable:
            fault = "holds no grid or table" if path.is_dir() else "matches no file" if "*" in pattern else None
            raise InputError(f"{path} {fault or 'does not exist'}. Check the path (data.files in fieldcast.toml).")
        found.update(dict.fromkeys(usable))
    return list(found)


def _matching(directory: Path, pattern: str, besides: Path | None) -> list[Path]:
    """Grids and tables, in order. A Zarr store counts as one file."""
    matches, stores = [], [f"{directory / 'store'}/"]
    for name in sorted(glob.glob(pattern, root_dir=directory, recursive=True)):  # noqa: PTH207
        path = located(directory, name)
        if path == besides or path.name.startswith("~$") or str(path).startswith(tuple(stores)):
            continue
        if (kind := format_of(path)) and path.exists():
            matches.append(path)
            stores += [f"{path}/"] * (kind == "zarr")
    return matches


def stamp_of(path: Path) -> str:
    """Changes whenever the file, or anything in a Zarr store, is written to."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        return fingerprint([stamp_of(part) for part in sorted(path.iterdir())])
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
