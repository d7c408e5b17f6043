"""Every fenced block of the manual. Each page is followed from top to bottom, in a folder of its own."""

import json
import re
import shutil
import subprocess
import tomllib
from contextlib import chdir
from functools import partial
from importlib.util import find_spec

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import fieldcast
from fieldcast.cli import _parser, main
from pipelines.settings_file import validated
from tests.docs import inputs
from tests.docs.pages import PAGES, ROOT, blocks, commands
from tests.docs.reader import BRIEFLY, Reader

# All that a block marked `sh unrun` may hold.
CANNOT_RUN = {
    "installs, or is this suite": r"make |pip install |python3 -m venv |\. \.venv/",
    "takes up to hours": r"python -m benchmarks[. ]",
    "needs Docker or CHAP": r"docker compose |deploy/make-env.sh |.* chap eval ",
    "needs another machine": r"fieldcast up .* --pool ",
}
# What the reader of a page must see, besides no failure.
PRINTED = {
    "README": [r"rain/store/forecasts/\w+\.nc", r"Zombo .*%"],
    "engineer": [r"Creek: WARNING", r"Delivered outbox/\w+\.nc"],
    "epidemiologist": [r"Zombo .*%", "last report above", r"name +alert +probability"],
    "analyst": [r"Runoff: [1-9]"],
    "commands": [r"thompson: regret .* [1-4]?\d% of that of random", r"greedy: regret .* [1-4]?\d% of that of random"],
    "operations": [
        r"mm per step, at 6 × 6 cells",
        r"9 slices of 1 day, from 2023-01-01",
        "3 districts with boundaries",
    ],
    "api": [r'"statistic": ?"incidence"'],
}
EVERY_BLOCK = {f"{name}:{block.map[0] + 1}": block for name, page in PAGES.items() for block in blocks(page)}
WITH_CODE = [name for name, page in PAGES.items() if any(block.info in ("sh", "python") for block in blocks(page))]


@pytest.fixture(scope="module")
def follow(tmp_path_factory, until):
    """Besides the input files, a page may take the projects `rain` and `malaria` for granted."""
    start = tmp_path_factory.mktemp("manual")
    for write in (inputs.write_radar, inputs.write_gauges, inputs.write_cases):
        write(start)
    with chdir(start), pytest.MonkeyPatch.context() as patch:
        for project in ("rain radar.nc", "malaria export.csv --districts districts.geojson"):
            assert main(["init", *project.split(), *BRIEFLY]) == main(["forecast", project.split()[0]]) == 0
        patch.setitem(vars(fieldcast), "fit", partial(fieldcast.fit, steps=2))
        patch.setattr("forecasting.gaussian.layout._FEWEST_STEPS", 20)
        patch.setattr("forecasting.gaussian.layout._PASSES", 20)
        plt.switch_backend("agg")
        yield partial(_follow, start, until)
    plt.close("all")


def _follow(start, until, name):
    folder = shutil.copytree(start, start.with_name(f"{start.name}-{name}"), symlinks=True)
    with chdir(folder), Reader(until) as reader:
        for block in blocks(PAGES[name]):
            if block.info == "python":
                reader.python("\n" * (block.map[0] + 1) + block.content, PAGES[name])
            for line, words in commands(block) if block.info == "sh" else []:
                reader.shell(line, words)
    return reader.names


@pytest.mark.parametrize("page", [name for name in WITH_CODE if name != "models"])
def test_a_page_can_be_followed(page, follow, capfd):
    follow(page)
    printed = capfd.readouterr().out
    assert [pattern for pattern in PRINTED.get(page, []) if not re.search(pattern, printed)] == [], printed


def test_the_page_on_other_models_finds_the_sine_and_the_season(follow, capfd):
    names = follow("models")
    assert names["members"].shape == (10, 30) and (names["low"] < names["high"]).all() and np.isfinite(names["score"])
    assert names["mean"][0] == pytest.approx(np.sin(1.5), abs=0.1) and names["curves"].shape == (20, 100)
    now, *alike = pd.to_datetime(re.findall(r"\d{4}-\d\d-\d\d", capfd.readouterr().out))
    years_apart = np.array([(now - then).days for then in alike]) / 365.25
    assert len(alike) == 5 and np.median(abs(years_apart - years_apart.round())) < 0.1


def test_every_example_is_run_by_a_page():
    run = {
        words[1] for block in EVERY_BLOCK.values() if block.info == "sh" for _, words in commands(block) if words[1:]
    }
    assert {str(path.relative_to(ROOT)) for path in ROOT.glob("examples/**/*.py")} <= run


@pytest.mark.parametrize("where", [where for where, block in EVERY_BLOCK.items() if block.info not in ("sh", "python")])
def test_a_block_that_is_not_run_is_checked(where):
    block = EVERY_BLOCK[where]
    match block.info:
        case "toml":
            validated({"data": {}} | tomllib.loads(block.content), where)
        case "json":
            json.loads(block.content)
        case "text" | "math":
            assert not re.search(r"^(\$|fieldcast|python|curl|import) ", block.content, re.MULTILINE), "this is code"
        case "sh unrun":
            for line, words in commands(block):
                _check_without_running(line, words)
        case _:
            pytest.fail("mark the fence as sh, python, toml, json, text, math or `sh unrun`")


def _check_without_running(line, words):
    assert any(re.match(pattern, line) for pattern in CANNOT_RUN.values()), f"this could be run: {line}"
    assert all((ROOT / word).exists() for word in words if word.startswith("deploy/")), line
    match words:
        case ["fieldcast", *arguments]:
            _parser().parse_args(arguments)
        case ["make", target]:
            assert re.search(f"^{target}:", (ROOT / "Makefile").read_text(), re.MULTILINE), line
        case ["python", "-m", module, *arguments]:
            source = "".join(path.read_text() for path in ROOT.glob("benchmarks/**/*.py"))
            assert find_spec(module) and all(f'"{word}"' in source for word in arguments if word[:2] == "--"), line
        case _:
            subprocess.run(["sh", "-n", "-c", line], check=True)
