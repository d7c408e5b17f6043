"""`kill -9` a run at random moments of ingest, training and publishing, and check the store after each.

python benchmarks/soak.py [--kills 50] [--seed 0]

Each round drops a new slice, starts `fieldcast run`, and kills it a random time into one stage. Then every file must
open, `latest` with them, and the next run must publish from the new slice and leave no temporary file.
"""

import argparse
import collections
import functools
import itertools
import json
import logging
import multiprocessing
import os
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
import tomlkit
import xarray as xr

from forecasting.simulation import moving_rain
from pipelines.initialise import initialise
from pipelines.loading import load_quickly
from pipelines.operations.connection import SILENT
from pipelines.prefect_server import QUIET, Server
from pipelines.project import Project
from pipelines.serving import stored_history

# How each stage announces itself in the log. It lasts until the next line, which for publishing follows the scores.
STAGES = {"ingest": "Reading", "publishing": "Forecasting", "training": "Training"}
_FIRST = 40  # slices at the start
# Each run is forked from a process that has loaded these, so that the time goes into the stages.
_PRELOADED = """
    pipelines.operations.run pipelines.flow pipelines.issuing pipelines.pictures pipelines.verification.scoring
    pipelines.readers.grids.reader forecasting.fitting torch._dynamo dask.array distributed
    matplotlib.figure matplotlib.backends.backend_agg prefect.flow_engine prefect.task_engine prefect.main
""".split()  # noqa: SIM905


def soak(folder: Path, kills: int, seed: int) -> collections.Counter:
    """Runs use the server in PREFECT_API_URL. Returns the kills by stage, and how many left a temporary file."""
    rng, rain, project = random.Random(seed), _rain(_FIRST + 3 * kills + 1), folder / "project"
    (folder / "in").mkdir()
    rain.isel(time=slice(_FIRST)).to_netcdf(folder / "in/first.nc")
    overrides = {"forecast.leads": 2, "model.name": "persistence", "model.steps": 15, "retraining.growth": 100}
    initialise(project, [str(folder / "in")], overrides=overrides)
    multiprocessing.set_forkserver_preload(_PRELOADED)
    seconds, counts, slices = _run(project)[1], collections.Counter(), _FIRST
    while (done := sum(counts[stage] for stage in STAGES)) < kills:
        stage, slices = list(STAGES)[done % len(STAGES)], slices + 1
        rain.isel(time=[slices - 1]).to_netcdf(folder / f"in/{slices}.nc")
        if stage == "training":
            _set_seed(project, slices)
        killed, _ = _run(project, stage, rng.random() * seconds.get(stage, 0.1))
        counts[stage] += killed
        counts["left a temporary file"] += any(project.rglob("*.partial"))
        check_store(project)

        seconds |= _run(project)[1]
        assert check_store(project) == rain["time"].values[slices - 1], "the next run did not publish"
        assert not list(project.rglob("*.partial")) and not list(project.glob("store/training/*/"))
        stored = stored_history(Project.open(project)).values
        np.testing.assert_allclose(stored, rain["pr"][:slices], atol=1e-5)
        print(f"{done + 1:3}  {stage:10}  {'killed' if killed else 'ended first'}, and recovered", file=sys.stderr)
    return counts


def check_store(project: Path) -> np.datetime64:
    """Reads every file that has a name of its own. Returns the origin of the latest forecast."""
    for path in (*project.glob("store/**/[!.]*.*"), *project.glob(".runs/*/*.json")):
        _read(path, path.read_bytes())
    latest = xr.load_dataset(project / "store/forecasts/latest.nc")
    assert np.isfinite(latest["precipitation"]).all() and np.isfinite(latest["precipitation_total_quantile"]).all()
    return latest["forecast_reference_time"].values


@functools.cache
def _read(path: Path, content: bytes) -> None:
    """Once for each content."""
    if path.suffix == ".nc":
        xr.load_datatree(path, engine="netcdf4", decode_times=False, decode_timedelta=False)
    elif path.suffix == ".json":
        json.loads(content)
    elif path.suffix == ".safetensors":
        safetensors.numpy.load(content)


def _run(project: Path, stage: str | None = None, delay: float = 0) -> tuple[bool, dict[str, float]]:
    """Whether it was killed, `delay` seconds into `stage`, and otherwise how long each stage took."""
    context = multiprocessing.get_context("forkserver")
    heard, told = context.Pipe(duplex=False)
    process = context.Process(target=_tell_stages, args=(project, told))
    process.start()
    told.close()
    lines = []
    try:
        while True:
            lines.append(heard.recv())
            if stage and lines[-1][1].startswith(STAGES[stage]):
                time.sleep(delay)
                process.kill()
                break
    except EOFError:
        pass
    process.join()
    assert process.exitcode in (0, -9 if stage else 0), f"a run failed after {lines}"
    spans = [(line, end - start) for (start, line), (end, _) in itertools.pairwise(lines)]
    took = {name: span for line, span in reversed(spans) for name, word in STAGES.items() if line.startswith(word)}
    return process.exitcode == -9, took


def _tell_stages(project: Path, told: Connection) -> None:
    from pipelines.operations.run import run_cycle

    load_quickly()

    class Telling(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            told.send((record.created, record.getMessage()))

    logging.getLogger("pipelines").addHandler(Telling())
    run_cycle(Project.open(project))


def _set_seed(project: Path, seed: int) -> None:
    """Another seed asks for another model."""
    settings = tomlkit.parse((project / "fieldcast.toml").read_text())
    settings["model"]["seed"] = seed
    (project / "fieldcast.toml").write_text(tomlkit.dumps(settings))


def _rain(slices: int) -> xr.Dataset:
    return xr.Dataset(
        {"pr": (("time", "lat", "lon"), moving_rain(slices, (12, 12), seed=1), {"units": "mm"})},
        {
            "time": pd.date_range("2030-01-01", periods=slices, freq="h"),
            "lat": ("lat", 50 + 0.1 * np.arange(12), {"units": "degrees_north"}),
            "lon": ("lon", 8 + 0.1 * np.arange(12), {"units": "degrees_east"}),
        },
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    load_quickly()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        if not os.environ.get("PREFECT_API_URL"):
            server = Server(Path(name, "prefect"))
            stack.enter_context(server.used())
            server.wait()
            os.environ.update(PREFECT_API_URL=f"{server.address}/api", PREFECT_API_AUTH_STRING=server.secret)
        os.environ.update(QUIET | SILENT, PREFECT_HOME=name, TQDM_DISABLE="1")
        print(json.dumps(soak(Path(name), options.kills, options.seed)))


if __name__ == "__main__":
    main()
