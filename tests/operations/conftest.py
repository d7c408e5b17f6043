import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import tomlkit
import xarray as xr

from forecasting.simulation import moving_rain
from pipelines.initialise import initialise
from pipelines.project import Project


class Feed:
    """A project on a folder into which hourly rain is dropped. Slice 60 is the one that ended at the last full hour."""

    def __init__(self, folder, slices=60, side=8, **settings):
        self.directory, self.inputs, self.slices = folder / "rain", folder / "in", 0
        start = pd.Timestamp.now("UTC").tz_localize(None).floor("h") - pd.Timedelta(hours=59)
        self.rain = xr.Dataset(
            {
                "pr": (
                    ("time", "lat", "lon"),
                    moving_rain(140, (40, 40), seed=2)[:, :: 40 // side, :: 40 // side][:, :side, :side],
                    {"units": "mm"},
                )
            },
            {
                "time": pd.date_range(start, periods=140, freq="h"),
                "lat": ("lat", 50 + 0.1 * np.arange(side), {"units": "degrees_north"}),
                "lon": ("lon", 8 + 0.1 * np.arange(side), {"units": "degrees_east"}),
            },
        )
        self.inputs.mkdir(parents=True)
        self.drop(slices)
        quick = {"forecast.leads": 2, "forecast.members": 16, "model.name": "persistence", "model.steps": 2}
        initialise(self.directory, [str(self.inputs)], overrides=quick | _dotted(settings))

    @property
    def project(self):
        return Project.open(self.directory)

    def drop(self, slices=1):
        self.rain.isel(time=slice(self.slices, self.slices + slices)).to_netcdf(self.inputs / ".arriving")
        (self.inputs / ".arriving").rename(self.inputs / f"{self.slices}.nc")
        self.slices += slices

    def label(self, index):
        return str(self.rain["time"].values[index])[:16]

    def set(self, **settings):
        path = self.directory / "fieldcast.toml"
        content = tomlkit.parse(path.read_text())
        for key, value in _dotted(settings).items():
            section, name = key.split(".")
            content[section].pop(name, None) if value is None else content[section].update({name: value})
        path.with_suffix(".new").write_text(tomlkit.dumps(content))
        path.with_suffix(".new").replace(path)

    def latest(self):
        link = self.directory / "store/forecasts/latest.nc"
        return link.resolve() if link.exists() else None

    def up_to_date(self):
        stamp = self.label(self.slices - 1).replace("-", "").replace(":", "")
        return bool(self.latest() and self.latest().name.startswith(stamp))


def _dotted(settings):
    return {key.replace("__", "."): value for key, value in settings.items()}


@pytest.fixture(scope="session")
def feeds(tmp_path_factory):
    """Settings are written section__key."""
    return lambda *arguments, **settings: Feed(tmp_path_factory.mktemp("feed"), *arguments, **settings)


@pytest.fixture(scope="module")
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}/hook-secret"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT", "FIELDCAST"))}
    path = os.pathsep.join([str(Path(sys.executable).parent), own["PATH"]])
    local = dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1")
    return own | local | {"PATH": path, "HOME": str(tmp_path_factory.mktemp("home"))}


@pytest.fixture(scope="module")
def launch(tmp_path_factory, environment):
    """Starts a process whose output goes to its `log`. All that it started is gone when the module ends."""
    folder, started = tmp_path_factory.mktemp("logs"), []

    def start(*command, env=None, **options):
        with (folder / f"{len(started)}.log").open("w") as log:
            arguments = list(map(str, command))
            process = psutil.Popen(arguments, env=environment | (env or {}), stdout=log, stderr=log, **options)
        process.log = Path(log.name)
        started.append(process)
        return process

    yield start
    for process in reversed(started):
        if process.poll() is None:
            children = process.children(recursive=True)
            process.send_signal(signal.SIGINT)
            for survivor in psutil.wait_procs([process, *children], timeout=60)[1]:
                survivor.kill()


@pytest.fixture(scope="module")
def fieldcast(environment):
    def run(*arguments, status=0, env=None, **options):
        command = ["fieldcast", *map(str, arguments)]
        done = subprocess.run(command, env=environment | (env or {}), capture_output=True, text=True, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run
