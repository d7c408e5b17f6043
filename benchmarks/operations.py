"""The time that `run` and `status` take on real data, by themselves and under `up`.

python -m benchmarks.operations DATA WORK [MEASURE...]

The default model is trained for few steps, which changes nothing that is timed here.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import xarray as xr

from benchmarks.cases import CASES, RADAR
from benchmarks.measuring import command_cost, run_measures
from pipelines.operations.journal import Journal
from pipelines.operations.status import status_of
from pipelines.project import Project

KEPT_BACK = 48  # slices; with 40 after the model's cut-off, calibration has its full window to replay
REPEATS = 3


def radar(data: Path, work: Path) -> Iterator[str]:
    """Each delivery is a file of its own."""
    rain, work = xr.load_dataset(data / RADAR), work / "radar"

    def deliver(start: int | None, stop: int) -> None:
        rain.isel(time=slice(start, stop)).to_netcdf(work / f"in/{-stop}.nc")

    yield from _runs(work, deliver)


def uganda(data: Path, work: Path) -> Iterator[str]:
    """Each delivery is the whole export again, a week longer."""
    source, work = data / CASES["uganda"].source, work / "uganda"
    table = pd.read_csv(source / "cases.csv.gz", dtype=str)
    weeks = sorted(set(table["period"]))

    def deliver(_: int | None, stop: int) -> None:
        table[table["period"] < weeks[stop]].to_csv(work / "in/cases.csv", index=False)

    yield from _runs(work, deliver, "--districts", source / "districts.geojson")


def _runs(work: Path, deliver: Callable[[int | None, int], None], *options: object) -> Iterator[str]:
    """`deliver` adds the slices from one index to another, both counted from the end, to the folder `in`."""
    project = work / "project"
    shutil.rmtree(work, ignore_errors=True)
    (work / "in").mkdir(parents=True)

    def run_with(index: int) -> str:
        deliver(index, index + 1)
        cost = command_cost("run", project)
        status = status_of(Project.open(project))
        assert status.forecast_origin == status.data_until and not status.training_due
        return str(cost)

    deliver(None, -KEPT_BACK)
    command_cost("init", project, work / "in", *options, "--set", "model.steps=5", "--set", "schedule.cron=0 0 1 1 *")
    command_cost("train", project)
    deliver(-KEPT_BACK, -REPEATS - 2)
    command_cost("run", project)
    yield f"run by itself, nothing new: {command_cost('run', project)}"
    yield f"run by itself, one new slice: {run_with(-REPEATS - 2)}"
    with _up(project):
        yield f"run under up, nothing new: {command_cost('run', project)}"
        yield f"run under up, one new slice: {'; '.join(map(run_with, range(-REPEATS - 1, -1)))}"
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "fieldcast", "status", project], stdout=sys.stderr)  # Stale, so exits 1.
        yield f"status: {time.perf_counter() - start:.2f} s"


@contextmanager
def _up(project: Path) -> Iterator[None]:
    began, journal = time.time(), Journal(project, "run")
    with subprocess.Popen([sys.executable, "-m", "fieldcast", "up", project, "--port", "0"]) as up:
        try:
            while not ((last := journal.last()) and (last.ended or 0) > began):
                assert up.poll() is None
                time.sleep(1)
            time.sleep(5)  # Its first run is still drawing its map.
            yield
        finally:
            up.terminate()


MEASURES = {measure.__name__: measure for measure in (radar, uganda)}

if __name__ == "__main__":
    run_measures(__doc__, MEASURES, "data", "work")
