"""Whether the HTTP service stays right under load, while forecasts of simulated data are published and removed.

python -m benchmarks.service
"""

import asyncio
import hashlib
import json
import os
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import aiohttp
import httpx
import numpy as np
import psutil

from benchmarks.interfaces import rain, serving
from fieldcast.cli import main
from fieldcast.demo_data import write_malaria
from fieldcast.service.routing import FORECAST_HEADER
from pipelines.forecast import forecasts_of
from pipelines.on_demand import current_forecast
from pipelines.project import Project

ASKED = {
    "rain": [
        ".nc",
        ".nc?bbox=10.05,50.05,10.2,50.2&parameter-name=precipitation,precipitation_mean",
        "",
        "/position?coords=POINT(10.1 50.1)",
        "/area?coords=POLYGON((10 50,10.2 50,10.2 50.2,10 50))&f=csv",
        "/samples.nc?members=8&seed=5",
        "/view/map?layer=spread&time=1",
        "/view/fan?row=3&column=4",
    ],
    "malaria": [
        ".nc",
        ".nc?bbox=-19,-7,-18,-6",
        "/locations/S01,S02?statistic=incidence",
        "/alerts",
        "/view/plane",
        "/view/map?layer=alerts",
        "/view/fan?site=7",
    ],
}


class Publisher:
    """Adds a slice to each project's input, forecasts, and takes the forecast before out of the store at once."""

    def __init__(self, work: Path) -> None:
        self.work, self.removed, self.published = work, {}, 0
        self.rain = rain(400, 32)
        (work / "radar").mkdir()
        self.rain.isel(time=slice(200)).to_netcdf(work / "radar" / "past.nc")
        write_malaria(work / "cases.csv", work / "later.csv", work / "map.geojson")
        self.later = (work / "later.csv").read_text().splitlines(keepends=True)[1:]
        inputs = {"rain": [work / "radar"], "malaria": [work / "cases.csv", "--districts", work / "map.geojson"]}
        for name, files in inputs.items():
            main(["init", *map(str, [work / name, *files]), "--model", "persistence", "--set", "model.steps=5"])
        self.projects = [Project.open(work / name) for name in ASKED]
        self.current = [current_forecast(project, None) for project in self.projects]

    def step(self) -> None:
        number = self.published // 2
        self.rain.isel(time=[200 + number]).to_netcdf(self.work / "radar" / f"{number}.nc")
        with (self.work / "cases.csv").open("a") as cases:
            cases.writelines(self.later[60 * number : 60 * (number + 1)])
        for index, project in enumerate(self.projects):
            old, self.current[index] = self.current[index], current_forecast(project, None)
            if old != self.current[index]:
                os.link(old, self.removed.setdefault(old, self.work / old.name))
                forecasts_of(project).withdraw(old)
        self.published += 2

    def restore(self) -> None:
        for path, kept in self.removed.items():
            os.link(kept, path)


def digest(path: str, body: bytes) -> str:
    if path.startswith("/view/fan"):  # Its observations go on growing.
        body = json.dumps(json.loads(body) | {"observed": None}).encode()
    return hashlib.sha256(body).hexdigest()


async def crowd(address: str, publisher: Publisher, clients: int, seconds: float) -> list[tuple]:
    """Each answer's status, project, forecast, request, digest and time, until `seconds` and a step have passed."""
    answers, end = [], time.monotonic() + seconds

    def publish() -> None:
        publisher.step()
        while time.monotonic() < end:
            publisher.step()

    async def client(session: aiohttp.ClientSession, draw: random.Random) -> None:
        last = False
        while not last:
            last, start = publishing.done(), time.perf_counter()
            project = draw.choice(list(ASKED))
            path = draw.choice(ASKED[project])
            async with session.get(f"{address}projects/{project}/forecasts/latest{path}") as answer:
                body, forecast = await answer.read(), answer.headers.get(FORECAST_HEADER)
            content = digest(path, body) if answer.ok else body
            answers.append((answer.status, project, forecast, path, content, time.perf_counter() - start))

    publishing = asyncio.ensure_future(asyncio.to_thread(publish))
    async with aiohttp.ClientSession() as session:
        await asyncio.gather(publishing, *(client(session, random.Random(number)) for number in range(clients)))
    return answers


def load(work: Path, clients: int = 32, seconds: float = 60) -> dict[str, object]:
    """An answer is mixed if it differs from what a new, idle service gives for the one forecast that it names."""
    publisher = Publisher(work)
    with serving(*(work / name for name in ASKED)) as (address, server):
        answers = asyncio.run(crowd(address, publisher, clients, seconds))
        alive, memory = server.status() != psutil.STATUS_ZOMBIE, server.memory_info().rss
    publisher.restore()
    good = [answer[1:5] for answer in answers if answer[0] == 200]
    with (
        serving(*(work / name for name in ASKED)) as (address, _),
        httpx.Client(timeout=600, trust_env=False) as client,
    ):
        right = {
            (project, forecast, path): digest(
                path, client.get(f"{address}projects/{project}/forecasts/{forecast}{path}").content
            )
            for project, forecast, path in sorted({answer[:3] for answer in good})
        }
    return {
        "answers by status": dict(Counter(answer[0] for answer in answers)),
        "refusals": {answer[3:5] for answer in answers if answer[0] != 200},
        "forecasts published": len(publisher.removed),
        "forecasts seen": len({answer[:2] for answer in good}),
        "mixed answers": sum(answer[3] != right[answer[:3]] for answer in good),
        "still running": alive,
        "median and 95%, ms": np.quantile([1000 * answer[5] for answer in answers], [0.5, 0.95]).round().tolist(),
        "memory, MB": memory // 10**6,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for what, figure in load(Path(scratch).resolve()).items():
            print(f"{what}: {figure}")
