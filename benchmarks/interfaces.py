"""Seconds that each use of a published forecast takes from Python, the command line and HTTP, small and large.

python -m benchmarks.interfaces WORK [MEASURE...]

WORK holds the projects that `python -m benchmarks.scale WORK districts gauges` leaves. The grids are made on the first
run. Each line gives the time for the small project, then for the one with ten times as many sites. Each use is
timed once, in the order shown, so the first to need a library also pays for loading it. Over HTTP, that goes for the
geometry and the model too.
"""

import io
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import geopandas
import httpx
import numpy as np
import pandas as pd
import psutil
import shapely
import xarray as xr
from matplotlib import pyplot as plt

import fieldcast
from benchmarks.measuring import command_cost, run_measures
from forecasting.simulation import moving_rain
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.monte_carlo import summarise
from pipelines.estimates.sites import Cells, Districts

Uses = dict[str, Callable[[], object]]


@dataclass(frozen=True)
class Subject:
    """A project, and places within it."""

    directory: Path
    file: ForecastFile
    basin_count: int

    @cached_property
    def basin(self) -> shapely.Geometry:
        """In the middle, and a fifth as wide."""
        west, south, east, north = self.file.sites.bounds
        return shapely.box(west, south, east, north).centroid.buffer(0.1 * min(east - west, north - south), 64)

    @cached_property
    def basins(self) -> Path:
        """A file of polygons that fill the forecast."""
        west, south, east, north = bounds = self.file.sites.bounds
        centres = np.random.default_rng(0).uniform((west, south), (east, north), (self.basin_count, 2))
        shapes = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(centres)))
        geopandas.GeoSeries(shapes, crs=4326).clip(bounds).to_file(path := self.scratch("basins.geojson"))
        return path

    @property
    def ids(self) -> list[str]:
        return [] if isinstance(self.file.sites, Cells) else self.file.sites.names.ids

    def scratch(self, name: str) -> Path:
        return self.directory.with_name(f"{self.directory.name}-{name}")


def in_python(subject: Subject) -> Uses:
    basin, basins = subject.basin, subject.basins

    def forecast() -> fieldcast.Forecast:
        """Anew for each use, which then runs the model for itself. Touching the file drops its cached geometry."""
        subject.file.path.touch()
        return fieldcast.open(subject.directory).published()

    def drawn(figure: plt.Figure) -> None:
        figure.savefig(io.BytesIO())
        plt.close(figure)

    def stored(**where: object) -> Callable[[], object]:
        return lambda: forecast().sel(**where).table(members=subject.file.members)

    doubled = {subject.file.variable: lambda seen: 2 * seen}
    return {
        "point": stored(point=basin.centroid.coords[0]),
        "box": stored(box=basin.bounds),
        "a file of 100 or 1,000 polygons": stored(region=basins),
        "everywhere": stored(),
        **({"each district or station": stored(each=True)} if subject.ids else {}),
        "polygon, 1,000 members": lambda: forecast().sel(region=basin).estimate(members=1000),
        "10 fresh members of all": lambda: forecast().sample(10, seed=1).compute(),
        "map of the 99% quantile": lambda: forecast().quantile(0.99),
        "plot of the maps": lambda: drawn(forecast().plot()),
        "fan chart": lambda: drawn(forecast().sel(region=basin).plot()),
        **({"alerts": lambda: forecast().alerts()} if subject.file.variable == "cases" else {}),
        "scenario, and its mean": lambda: forecast().scenario(**doubled).mean(),
    }


def as_commands(subject: Subject) -> Uses:
    basin, region, out = subject.basin, subject.scratch("basin.geojson"), subject.scratch
    region.write_text(shapely.to_geojson(basin))
    commands = {
        "query --point": basin.centroid.coords[0],
        "query --box": basin.bounds,
        "query --region": [region],
        "suggest": [],
        "suggest --region for gauges": [region, "--goal", "gauges"],
    }
    if subject.ids:
        commands["query --district"] = subject.ids[:1]
        commands["query --each"] = ["--out", out("query.csv")]
        commands["export --out GeoPackage"] = [out("map.gpkg")]
        commands["export --out GeoJSON"] = [out("map.geojson")]
        commands["export --format hubverse"] = ["hubverse", "--out", out("hub.csv")]
        dhis2 = ["--data-element", "median=fbfJHSPpUQD", "--org-unit-scheme", "code"]
        commands["export --format DHIS2"] = ["dhis2", *dhis2, "--out", out("dhis2.json")]
    commands |= (
        {"alerts": []} if isinstance(subject.file.sites, Districts) else {"export --out GeoTIFF": [out("map.tif")]}
    )
    return {
        name: partial(command_cost, name.split()[0], subject.directory, *name.split()[1:2], *arguments)
        for name, arguments in commands.items()
    }


def over_http(subject: Subject, client: httpx.Client) -> Uses:
    box, mean = ",".join(map(str, subject.basin.bounds)), f"{subject.file.variable}_mean"
    paths = {
        "point": f"/position?coords={subject.basin.centroid.wkt}",
        "polygon": f"/area?coords={subject.basin.wkt}",
        **({"place by its id": f"/locations/{subject.ids[0]}"} if subject.ids else {}),
        "viewer: places": "/view/plane",
        "viewer: first map": "/view/map",
        "viewer: member map": "/view/map?layer=member&index=20&time=1",
        "viewer: fan chart": "/view/fan",
        "alerts": "/alerts",
        "mean maps as NetCDF": f".nc?parameter-name={mean}",
        "cut to a box": f".nc?bbox={box}",
        "100 fresh members of the box": f"/samples.nc?members=100&seed=1&bbox={box}",
        "the whole file": ".nc",
    }

    def get(path: str) -> None:
        client.get(f"projects/{subject.directory.name}/forecasts/latest{path}").raise_for_status()

    return {name: partial(get, path) for name, path in paths.items()}


def districts(work: Path) -> Iterator[str]:
    yield from _compared(work / "districts-557", work / "districts-5570")


def gauges(work: Path) -> Iterator[str]:
    yield from _compared(work / "gauges-1000", work / "gauges-10000")


def grid(work: Path) -> Iterator[str]:
    for side in (324, 1024):
        if not (project := work / f"map-{side}").exists():
            rain(24, side).to_netcdf(work / f"map-{side}.nc")
            command_cost("init", project, work / f"map-{side}.nc", "--leads", 2, "--set", "model.steps=5")
    yield from _compared(work / "map-324", work / "map-1024")


def start(work: Path) -> Iterator[str]:
    yield f"--help: {min(command_cost('--help').seconds for _ in range(5)):.2f}"


def intervals(work: Path) -> Iterator[str]:
    """How true the 90% interval of a few members is, for 40,000 forecasts of a skewed outcome."""
    random, levels = np.random.default_rng(0), (0.05, 0.95)
    for count in (20, 50, 1000):
        values = random.gamma(0.7, size=(40_000, count + 1))
        outcome, members = values[:, 0], values[:, 1:]
        found = summarise(members, levels, ())
        ours, usual = (
            ((low < outcome) & (outcome < high)).mean()
            for low, high in (found.quantiles.T, np.quantile(members, levels, 1))
        )
        near = abs(found.quantiles[:, 1] - np.quantile(values, 0.95)) < 2 * found.quantiles_error[:, 1]
        yield f"{count} members: holds {ours:.1%}; by NumPy's rule {usual:.1%}; within two errors {near.mean():.1%}"


def rain(slices: int, side: int) -> xr.Dataset:
    degrees = 0.01 * np.arange(side)
    return xr.Dataset(
        {"pr": (("time", "lat", "lon"), moving_rain(slices, (side, side), 1), {"units": "mm"})},
        {"time": pd.date_range("2030-01-01", periods=slices, freq="10min"), "lat": 50 + degrees, "lon": 10 + degrees},
    )


@contextmanager
def serving(*directories: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "fieldcast", "serve", *map(str, directories), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1], psutil.Process(server.pid)
        finally:
            server.terminate()


def _compared(*directories: Path) -> Iterator[str]:
    files = [ForecastFile(fieldcast.open(own).published().path) for own in directories]
    subjects = list(map(Subject, directories, files, (100, 1000)))
    yield from _timed("Python", in_python, subjects)
    yield from _timed("command", as_commands, subjects)
    with serving(*directories) as (address, _), httpx.Client(base_url=address, timeout=600, trust_env=False) as client:
        yield from _timed("HTTP", partial(over_http, client=client), subjects)


def _timed(interface: str, uses: Callable[[Subject], Uses], subjects: list[Subject]) -> Iterator[str]:
    small, large = map(uses, subjects)
    for name in small:
        yield f"{interface}, {name}: {_seconds(small[name]):.3f}, {_seconds(large[name]):.3f}"


def _seconds(work: Callable[[], object]) -> float:
    begun = time.perf_counter()
    work()
    return time.perf_counter() - begun


MEASURES = {measure.__name__: measure for measure in (start, districts, gauges, grid, intervals)}

if __name__ == "__main__":
    run_measures(__doc__, MEASURES, "work")
