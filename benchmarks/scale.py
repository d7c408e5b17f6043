"""Time and peak memory of the commands on large simulated inputs, and on a tenth of each. Needs 25 GB of disk.

python -m benchmarks.scale WORK [MEASURE...]

Networks are trained for a fixed number of steps, so that only the size of the input differs.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from benchmarks.measuring import command_cost, run_measures
from forecasting.simulation import moving_rain

STEPS = 30
SLICES_PER_FILE = 25


def grid(work: Path) -> Iterator[str]:
    for side in (632, 2000):
        files = _rain_files(work / f"grid-{side}-input", side, 50)
        yield f"{side}×{side}, 12 leads, 50 members: {_stages(work / f'grid-{side}', files, '--leads', 12)}"
    for members in (20, 200):
        cost = command_cost("sample", work / "grid-632", "--members", members, "--out", work / "members.nc")
        yield f"{members} members at 632×632: sample {cost}"


def archive(work: Path) -> Iterator[str]:
    for slices in (300, 3000):
        files = _rain_files(work / f"archive-{slices}-input", 1024, slices)
        costs = _stages(work / f"archive-{slices}", files, last="train")
        yield f"{slices} slices of 1024×1024, {slices * 1024**2 * 4 / 1e9:.1f} GB: {costs}"


def growth(work: Path) -> Iterator[str]:
    """One more slice of a long record: added to its file, and then in a file of its own."""
    for slices in (480, 4800):
        project, files = work / f"growth-{slices}", work / f"growth-{slices}-input"
        for stale in (project, files):
            shutil.rmtree(stale, ignore_errors=True)
        files.mkdir()
        rain = np.resize(moving_rain(SLICES_PER_FILE, (256, 256), 0), (slices + 2, 256, 256))
        _write_rain(files / "long.nc", rain[:slices], 0)
        command_cost("init", project, files)
        unchanged = command_cost("ingest", project)
        _write_rain(files / "long.nc", rain[:-1], 0)
        grown = command_cost("ingest", project)
        _write_rain(files / "new.nc", rain[-1:], slices + 1)
        added = command_cost("ingest", project)
        yield f"{slices} slices of 256×256: nothing new {unchanged}; grown file {grown}; new file {added}"


def districts(work: Path) -> Iterator[str]:
    for count in (557, 5570):
        rng, weeks = np.random.default_rng(0), pd.date_range("2005-01-03", periods=1000, freq="7D")
        centres, ids = rng.uniform((-60, -25), (-40, -5), (count, 2)), [f"D{number:04}" for number in range(count)]
        shapes = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(centres), ordered=True))
        shapes = shapely.intersection(shapes, shapely.box(-60, -25, -40, -5))
        boundaries, table = work / f"districts-{count}.geojson", work / f"districts-{count}.csv"
        geopandas.GeoDataFrame({"district_id": ids}, geometry=shapes, crs=4326).to_file(boundaries)
        season = np.sin(np.arange(1000)[:, None] * 2 * np.pi / 52.18 + centres[:, 1] / 10)
        cases = rng.negative_binomial(10, 10 / (10 + rng.lognormal(2, 1.5, count) * np.exp(season)))
        _table(table, weeks, "district_id", ids, cases=cases)
        costs = _stages(work / f"districts-{count}", table, "--districts", boundaries)
        yield f"{count} districts × 1000 weeks: {costs}"


def gauges(work: Path) -> Iterator[str]:
    for count in (1000, 10_000):
        rng, days = np.random.default_rng(0), pd.date_range("2020-01-01", periods=365)
        at, table = rng.uniform(0, 200, (2, count)), work / f"gauges-{count}.csv"
        rain = 10 * moving_rain(len(days), (200, 200), 0)[:, *at.astype(int)]
        lon, lat = (np.broadcast_to(axis.round(4), rain.shape) for axis in (at[0] / 20, 45 + at[1] / 30))
        _table(table, days, "station_id", [f"G{number:05}" for number in range(count)], lon=lon, lat=lat, rain_mm=rain)
        yield f"{count} gauges × 365 days: {_stages(work / f'gauges-{count}', table)}"


def _stages(project: Path, *arguments: object, last: str = "forecast") -> str:
    shutil.rmtree(project, ignore_errors=True)
    costs = {"init": command_cost("init", project, *arguments, "--set", f"model.steps={STEPS}")}
    costs |= {stage: command_cost(stage, project) for stage in dict.fromkeys(("train", last))}
    return "; ".join(f"{stage} {cost}" for stage, cost in costs.items())


def _rain_files(folder: Path, side: int, slices: int) -> Path:
    """A few storms, each at its turn shifted to another place."""
    if folder.exists():
        return folder
    folder.mkdir()
    storms = [moving_rain(SLICES_PER_FILE, (side, side), seed) for seed in range(2)]
    for number, start in enumerate(range(0, slices, SLICES_PER_FILE)):
        _write_rain(folder / f"{number:04}.nc", np.roll(storms[number % 2], 37 * number, 2), start)
    return folder


def _write_rain(path: Path, values: np.ndarray, first: int) -> None:
    """`first` is the number of its first slice in the record."""
    times = pd.date_range("2030-01-01", periods=first + len(values), freq="10min")[first:]
    metres = np.arange(values.shape[1]) * 1e3
    rain = xr.DataArray(values, {"time": times, "y": metres, "x": metres}, name="pr", attrs={"units": "mm"})
    rain.clip(max=300).to_netcdf(path, encoding={"pr": {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -1}})


def _table(path: Path, times: pd.DatetimeIndex, place: str, ids: list[str], **columns: np.ndarray) -> None:
    index = pd.MultiIndex.from_product([times, ids], names=["time", place])
    pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).to_csv(path)


MEASURES = {measure.__name__: measure for measure in (grid, archive, growth, districts, gauges)}

if __name__ == "__main__":
    run_measures(__doc__, MEASURES, "work")
