import subprocess
import sys
import threading

import pytest

from data_schemas.errors import InputError
from pipelines.project import Project


@pytest.fixture
def project(tmp_path):
    (tmp_path / "fieldcast.toml").write_text('[data]\nfiles = ["rain.nc"]\n', encoding="utf-8-sig")
    return Project.open(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "fieldcast init"),
        ("[data]\nfiles = rain.nc", "line 2"),
        ("format = 2\n[data]\nnovelty = 1\n[elsewhere]", "has format 2, from a newer Fieldcast.*Upgrade"),
        ('format = "one"\n[data]', "format must be a whole number"),
        ("[data]\nprovisional = -1", r"data\.provisional should be"),
        ("[data]\n[forecast]\nmembrs = 3", r"Did you mean forecast\.members"),
        ('[data]\n[source]\nurl = "https://me:hunter2@example.org/%Y.nc"', "must not hold a user name or password"),
    ],
)
def test_faulty_settings_are_named(tmp_path, text, message):
    if text:
        (tmp_path / "fieldcast.toml").write_text(text)
    with pytest.raises(InputError, match=rf"fieldcast\.toml.*{message}") as raised:
        Project.open(tmp_path)
    assert "hunter2" not in str(raised.value)


def test_a_project_that_a_newer_release_took_over_after_it_was_opened_is_not_written_to(project):
    (project.directory / "fieldcast.toml").write_text("format = 2")
    with pytest.raises(InputError, match="has format 2"), project.writing():
        pass


def test_the_lock_is_reentrant_and_sweeps_leftovers_only_when_first_taken(project):
    leftover, current = project.store / "forecasts/.old.partial", project.store / "forecasts/.new.partial"
    backtest = project.store / "backtests/.running.partial"
    for path in (leftover, backtest):
        path.parent.mkdir(parents=True)
        path.touch()
    with project.writing():
        current.touch()
        with Project.open(project.directory).writing():
            assert (leftover.exists(), current.exists(), backtest.exists()) == (False, True, True)


def test_a_second_writer_waits_and_the_lock_dies_with_the_first(project, monkeypatch):
    script = (
        "import sys; from pipelines.project import Project\n"
        "with Project.open(sys.argv[1]).writing():\n"
        "    print([m for m in ('torch', 'geopandas', 'prefect') if m in sys.modules], flush=True); input()"
    )
    waiting, entered = threading.Event(), threading.Event()
    monkeypatch.setattr("pipelines.store.locks.log.warning", lambda *_: waiting.set())

    def write():
        with project.writing():
            entered.set()

    command = [sys.executable, "-c", script, project.directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        assert first.stdout.readline() == "[]\n"
        threading.Thread(target=write, daemon=True).start()
        assert waiting.wait(60)
        assert not entered.is_set()
        first.kill()
    assert entered.wait(60)
