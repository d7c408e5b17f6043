"""Retraining, resuming, backfill, retention and status, without Prefect."""

import json
import os
import shutil
import subprocess
import sys
import time
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from data_schemas.errors import InputError
from fieldcast.cli import main
from forecasting import fitting
from pipelines.forecast import forecast, forecasts_of
from pipelines.issuing import sample
from pipelines.on_demand import current_forecast, newest_history
from pipelines.operations import retention
from pipelines.operations.journal import Journal
from pipelines.operations.policy import due, time_to_retrain
from pipelines.operations.status import status_of
from pipelines.operations.track_record import recent_scores, scores_of, track_record
from pipelines.operations.watchdog import Watchdog
from pipelines.serving import retrain, stored_history
from pipelines.store.forecasts import provenance_of
from pipelines.store.scores import Scores
from pipelines.train import models_of, train
from pipelines.verification.scoring import crps
from pipelines.verify import verify


@pytest.fixture(scope="module")
def trained(feeds):
    feed = feeds()
    current_forecast(feed.project, None)
    return feed


@pytest.fixture
def feed(trained, tmp_path):
    """A copy of a project that has a model and one forecast."""
    own = copy(trained)
    own.directory, own.inputs = tmp_path / "rain", tmp_path / "in"
    shutil.copytree(trained.directory.parent, tmp_path, symlinks=True, dirs_exist_ok=True)
    own.set(data__files=[str(own.inputs)])
    return own


def serving(feed):
    return models_of(feed.project).serving()


def due_now(feed):
    return due(newest_history(feed.project))


def test_growth_and_age_make_a_training_due(feed):
    feed.drop(15)
    assert due_now(feed) is None
    feed.set(retraining__age="14 hours")
    assert "more than 14 hours" in due_now(feed)
    feed.drop()
    assert "grown by more than 25%" in due_now(feed)


@pytest.mark.parametrize(("later", "noise", "falls"), [(0.0, 0.05, True), (0.3, 0.05, False), (0.1, 2.0, False)])
def test_skill_has_to_fall_far_and_beyond_chance(feed, later, noise, falls):
    feed.set(retraining__growth=10)
    feed.drop(30)
    history, store, rng = newest_history(feed.project), forecasts_of(feed.project), np.random.default_rng(0)
    for number in range(28):
        past = history.until(60 + number)
        path = store.path(past.origin, "made-up")
        path.touch()
        store.publish(path, past.origin, latest=False)
        gain = (0.4 if number < 14 else later) + noise * (-1) ** (number // 4) * rng.random()
        sums = dict.fromkeys(["count", "covered", "total_active_count", "total_active_covered", "repeat_error"], 1.0)
        scores_of(feed.project).write(
            path, Scores(serving(feed).id, int(past.labels[-1]), [], "", sums | {"gain": gain})
        )
    assert ("skill has fallen" in (due(history) or "")) == falls


def test_a_new_model_takes_over(feed):
    old = serving(feed)
    feed.drop(20)
    assert provenance_of(current_forecast(feed.project, None)).model == serving(feed).id != old.id


def test_a_clearly_worse_model_is_turned_down_and_not_trained_again(feed, monkeypatch):
    def spoilt(*arguments, **options):
        model = fit(*arguments, **options)
        return replace(model, calibration=replace(model.calibration, shift=model.calibration.shift + 4))

    old, fit = serving(feed), fitting.fit
    monkeypatch.setattr(fitting, "fit", spoilt)
    feed.drop(40)
    assert provenance_of(current_forecast(feed.project, None)).model == serving(feed).id == old.id
    assert models_of(feed.project).candidate().rejected
    feed.drop()
    assert due_now(feed) is None


def test_a_failed_training_leaves_the_old_model_forecasting(feed, monkeypatch, webhook):
    def failing(*arguments, **options):
        raise RuntimeError("CUDA out of memory")

    old = serving(feed)
    monkeypatch.setattr(fitting, "fit", failing)
    monkeypatch.setenv("FIELDCAST_WEBHOOK", webhook.url)
    feed.drop(20)
    assert provenance_of(current_forecast(feed.project, None)).model == old.id and feed.up_to_date()
    assert status_of(feed.project).problems == {"training failed": "RuntimeError: CUDA out of memory"}
    assert webhook.posts[-1]["event"] == "training failed"


def test_a_schedule_tries_a_failed_training_again_after_an_hour_and_a_person_at_once(feed, monkeypatch):
    assert not time_to_retrain(newest_history(feed.project), unattended=False)
    feed.drop(20)
    history, journal, now = newest_history(feed.project), Journal(feed.directory, "training"), time.time()
    assert time_to_retrain(history, unattended=True)
    with journal.recording():
        assert not time_to_retrain(history, unattended=False)
    monkeypatch.setattr(time, "time", lambda: now)
    journal.record_failure(OSError("no worker"))
    for minutes, again in ((0, False), (59, False), (61, True)):
        monkeypatch.setattr(time, "time", lambda minutes=minutes: now + 60 * minutes)
        assert time_to_retrain(history, unattended=True) == again and time_to_retrain(history, unattended=False)


def test_a_killed_training_resumes_on_its_own_data_and_gives_the_same_model(feed, until, tmp_path, caplog):
    feed.set(model__name="convcnp", model__steps=20)
    history = newest_history(feed.project)
    with subprocess.Popen([sys.executable, "-m", "fieldcast", "forecast", feed.directory]) as process:
        until(lambda: any(feed.directory.glob("store/training/*/*.safetensors")))
        process.kill()
    assert Journal(feed.directory, "training").last().outcome == "killed"
    feed.drop()
    newest_history(feed.project)
    (checkpoint, *_) = feed.directory.glob("store/training/*/*.safetensors")
    card, store = retrain(feed.project), models_of(feed.project)
    assert card.id == checkpoint.parent.name and not checkpoint.parent.exists()
    resumed = store.weights(card.id).read_bytes()
    store.weights(card.id).unlink()
    assert store.weights(train(history).id).read_bytes() == resumed


def test_a_slow_run_does_not_move_latest_back(feed):
    feed.drop()
    slow = newest_history(feed.project)
    feed.drop()
    newest = current_forecast(feed.project, None)
    assert forecast(slow, serving(feed), newest=True) != newest == feed.latest()


def test_backfill_issues_what_a_schedule_would_have_and_changes_nothing_issued(feed, capsys):
    first = feed.latest()
    feed.drop(2)
    live = xr.load_dataset(current_forecast(feed.project, None))
    forecasts_of(feed.project).withdraw(feed.latest())
    feed.drop(3)
    assert main(["backfill", str(feed.directory), "--from", feed.label(57), "--every", "2"]) == 0
    paths = capsys.readouterr().out.split()
    models = [provenance_of(path).model for path in paths]
    assert len(paths) == 4 and paths[1] == str(first) and models[0] != models[1] == models[3] == serving(feed).id
    xr.testing.assert_equal(xr.load_dataset(paths[2]), live)
    assert track_record(feed.project).forecasts == 4
    feed.set(retention__forecasts=3)
    assert main(["backfill", str(feed.directory), "--from", feed.label(57)]) == 2
    assert main(["backfill", str(feed.directory), "--from", feed.label(59), "--to", feed.label(58)]) == 2


def test_skill_is_measured_against_repeating_the_origin_and_follows_revisions(feed):
    members = xr.load_dataset(feed.latest())["precipitation"].values.swapaxes(0, 1)
    for gain in (1, 2):
        feed.slices, feed.rain = 60, feed.rain.copy(deep=True)
        feed.rain["pr"][60:] *= gain
        feed.drop(2)
        verify(newest_history(feed.project))
        truth = feed.rain["pr"].values
        expected = 1 - crps(members, truth[60:62]).sum() / np.abs(truth[60:62] - truth[59]).sum()
        assert track_record(feed.project).skill.value == pytest.approx(expected, rel=1e-4)
    assert recent_scores(feed.project)[0].sums["count"] == 2 * 64


def test_retention_keeps_the_latest_and_all_that_a_kept_forecast_names(feed, monkeypatch, tmp_path):
    def stored():
        return {path for path in feed.project.store.rglob("*") if path.is_file()}

    feed.set(retention__forecasts=2)
    monkeypatch.setattr(retention, "_SPARE_MODELS", 1)
    old_model, first = serving(feed), feed.latest()
    for seed in (0, 1, 1):
        feed.set(model__seed=seed)
        feed.drop()
        current_forecast(feed.project, None)
        verify(stored_history(feed.project))
    before, kept, now = stored(), forecasts_of(feed.project).issued()[-2:], time.time()
    retention.apply_retention(feed.project)
    assert stored() >= before, "a reader has a day to finish"
    for day in range(1, 9):
        monkeypatch.setattr(time, "time", lambda day=day: now + day * (retention.GRACE + 60))
        retention.apply_retention(feed.project)
        for path in forecasts_of(feed.project).stored():
            sample(feed.project, path, tmp_path / "members.nc", members=16, seed=None)
            drawn, issued = (xr.load_dataset(each)["precipitation"] for each in (tmp_path / "members.nc", path))
            np.testing.assert_array_equal(drawn, issued)
    assert forecasts_of(feed.project).stored() == forecasts_of(feed.project).issued() == kept and not first.exists()
    assert feed.latest() == kept[-1] and not models_of(feed.project).weights(old_model.id).exists()
    snapshots = {path.stem for path in feed.project.store.glob("observations/snapshots/*")}
    assert snapshots == {provenance_of(path).snapshot for path in kept}
    np.testing.assert_allclose(stored_history(feed.project).values, feed.rain["pr"][: feed.slices], atol=1e-5)


@pytest.mark.parametrize(("period", "kept"), [(None, 10), ("13 days", 12)])
def test_retention_keeps_the_newest_backtests_and_every_report(feed, monkeypatch, period, kept):
    feed.set(retention__period=period)
    folder, now = feed.project.store / "backtests", time.time()
    folder.mkdir()
    for days in range(15):
        for path in (folder / f"{days}.nc", folder / f"{days}.html"):
            path.touch()
            os.utime(path, (now, now - (days + 1.5) * retention.GRACE))
    retention.apply_retention(feed.project)
    assert len(list(folder.iterdir())) == 30, "a reader has a day to finish"
    monkeypatch.setattr(time, "time", lambda: now + retention.GRACE + 600)
    retention.apply_retention(feed.project)
    assert {int(path.stem) for path in folder.glob("*.nc")} == set(range(kept))
    assert len(list(folder.glob("*.html"))) == 15


def test_status_exits_1_once_the_data_is_stale_or_a_run_overdue(feed, capsys, monkeypatch, webhook):
    assert main(["status", str(feed.directory)]) == 0 and capsys.readouterr().out.endswith("OK\n")
    feed.set(schedule__every="1 hour", schedule__stale_after="1 day")
    with Journal(feed.directory, "run").recording():
        pass
    assert not status_of(feed.project).problems
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 3 * 3600)
    assert list(status_of(feed.project).problems) == ["overdue"]
    monkeypatch.setattr(time, "time", lambda: now + 2 * 86400)
    assert main(["status", str(feed.directory), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert set(report["problems"]) == {"stale", "overdue"} and report["data_age_seconds"] // 86400 == 2

    monkeypatch.setenv("FIELDCAST_WEBHOOK", webhook.url)
    watchdog, told = Watchdog([feed.directory]), len(webhook.posts)
    for _ in range(2):
        watchdog.looked = -np.inf
        watchdog.look()
    assert [post["event"] for post in webhook.posts[told:]] == ["stale", "overdue"]


def test_a_failure_stands_until_a_run_has_completed(feed):
    journal = Journal(feed.directory, "run")
    with pytest.raises(InputError), journal.recording():
        raise InputError("bad file")
    with journal.recording():
        assert status_of(feed.project).problems == {"run failed": "bad file"}
    assert not status_of(feed.project).problems


def test_a_job_only_tells_the_webhook_where_the_project_is_absent_or_newer(tmp_path, monkeypatch, webhook):
    monkeypatch.setenv("FIELDCAST_WEBHOOK", webhook.url)
    (tmp_path / "fieldcast.toml").write_text("format = 1000")
    for directory in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError) as refusal, Journal(directory, "run").recording():
            pass
        assert webhook.posts[-1]["reason"] == str(refusal.value)
    assert [path.name for path in tmp_path.iterdir()] == ["fieldcast.toml"]
