"""How the time and memory of ingest grow with its input.

python -m benchmarks.ingest [grids] [districts] [gauges]

Each measurement is a process of its own. Times leave out the imports; memory is the process's peak.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import geopandas
import netCDF4
import numpy as np
import pandas as pd
import shapely

SIDE = 256
SLICES_PER_FILE = 24


def write_grid(path: Path, first: int, slices: int) -> None:
    path.parent.mkdir(exist_ok=True)
    random = np.random.default_rng(first)
    with netCDF4.Dataset(path, "w") as file:
        axes = {"time": first + np.arange(slices), "lat": np.arange(SIDE) / 20, "lon": np.arange(SIDE) / 20}
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
        file["time"].units = "hours since 2020-01-01"
        rain = file.createVariable("pr", "f4", tuple(axes))
        rain.units = "mm"
        for i in range(slices):
            rain[i] = np.round(np.maximum(random.normal(-1, 1, (SIDE, SIDE)), 0), 1)


def write_boundaries(path: Path, count: int) -> None:
    y, x = np.divmod(np.arange(count), 80)
    shapes = shapely.segmentize(shapely.box(x / 4, y / 4, (x + 1) / 4, (y + 1) / 4), 0.01)
    geopandas.GeoDataFrame({"district_id": _ids(count)}, geometry=shapes, crs=4326).to_file(path)


def add_cases(path: Path, count: int, weeks: range) -> None:
    cases = np.random.default_rng(weeks.start).negative_binomial(1, 0.05, len(weeks) * count)
    _add_rows(path, 7 * np.array(weeks), "district_id", count, cases=cases)


def add_readings(path: Path, count: int, days: range) -> None:
    lon, lat = np.tile(np.random.default_rng(0).uniform(0, 10, (2, count)).round(4), len(days))
    rain = np.random.default_rng(days.start).normal(-1, 5, len(days) * count).clip(0).round(1)
    _add_rows(path, np.array(days), "station_id", count, lon=lon, lat=lat, rain=rain)


def _add_rows(path: Path, days: np.ndarray, place: str, count: int, **columns: np.ndarray) -> None:
    rows = pd.MultiIndex.from_product([(np.datetime64("2005-01-03") + days).astype(str), _ids(count)])
    pd.DataFrame(columns, rows.set_names(["date", place])).to_csv(path, mode="a", header=not path.exists())


def _ids(count: int) -> list[str]:
    return [f"{number:07d}" for number in range(count)]


def run(project: Path, files: Path | None, districts: Path | None) -> tuple[float, float]:
    import cf_xarray  # noqa: F401
    import dask.array  # noqa: F401

    from pipelines.ingest import ingest
    from pipelines.initialise import initialise
    from pipelines.project import Project

    start = time.process_time()
    initialise(project, [str(files)], districts=districts and str(districts)) if files else ingest(
        Project.open(project)
    )
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(case: str, project: Path, files: Path | None = None, districts: Path | None = None) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        seconds, megabytes = pool.submit(run, project, files, districts).result()
    print(f"| {case} | {seconds:.2f} | {megabytes:.0f} |", flush=True)


def grids(folder: Path, scale: int) -> None:
    slices = 480 * scale
    size = f"{slices:,} slices of {SIDE} × {SIDE}"
    write_grid(folder / "whole.nc", 0, slices)
    measure(f"{size}, one file", folder / "one", folder / "whole.nc")
    write_grid(folder / "whole.nc", 0, slices + 1)
    measure("… with one more slice in that file", folder / "one")
    (folder / "whole.nc").unlink()
    for first in range(0, slices, SLICES_PER_FILE):
        write_grid(folder / f"files/{first}.nc", first, SLICES_PER_FILE)
    measure(f"{size}, {slices // SLICES_PER_FILE} files", folder / "many", folder / "files")
    measure("… again, with nothing new", folder / "many")
    write_grid(folder / "files/new.nc", slices, 1)
    measure("… with one more slice in a new file", folder / "many")


def districts(folder: Path, scale: int) -> None:
    count, table, boundaries = 557 * scale, folder / "cases.csv", folder / "districts.geojson"
    add_cases(table, count, range(1000))
    write_boundaries(boundaries, count)
    measure(f"{count:,} districts × 1,000 weeks, CSV, with boundaries", folder / "project", table, boundaries)
    measure("… again, with nothing new", folder / "project")
    add_cases(table, count, range(1000, 1001))
    measure("… with one more week", folder / "project")


def gauges(folder: Path, scale: int) -> None:
    count, table = 1000 * scale, folder / "gauges.csv"
    add_readings(table, count, range(365))
    measure(f"{count:,} gauges × 365 days, CSV", folder / "project", table)
    measure("… again, with nothing new", folder / "project")
    add_readings(table, count, range(365, 366))
    measure("… with one more day", folder / "project")


MEASURES = {each.__name__: each for each in (grids, districts, gauges)}

if __name__ == "__main__":
    print("| input | CPU seconds | peak MB |\n|---|---|---|")
    for chosen in sys.argv[1:] or MEASURES:
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as work:
                MEASURES[chosen](Path(work), scale)
