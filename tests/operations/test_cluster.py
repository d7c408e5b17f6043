"""On a real Dask cluster."""

import os
import signal
import socket
import time
from pathlib import Path

import pytest
import xarray as xr
from distributed import LocalCluster

from pipelines import cluster
from pipelines.backtest import backtest
from pipelines.cluster import spreading
from pipelines.forecast import forecast, forecasts_of
from pipelines.issuing import sample
from pipelines.on_demand import current_forecast, newest_history
from pipelines.train import models_of, train


@pytest.fixture(scope="module")
def dask_cluster():
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, resources={"GPU": 1}, **local) as started:
        yield started


@pytest.fixture(scope="module")
def spread_feed(feeds, dask_cluster):
    return feeds(model__name="convcnp", model__steps=15, cluster__scheduler=dask_cluster.scheduler_address)


def test_results_keep_their_order_and_few_are_computed_ahead(spread_feed, tmp_path):
    with spreading(spread_feed.project) as spread:
        results = spread(lambda number: (tmp_path / str(number)).touch() or (number, os.getpid()), range(20))
        assert next(results)[1] != os.getpid()
        time.sleep(0.5)
        assert len(list(tmp_path.iterdir())) <= 3
        assert [number for number, _ in results] == list(range(1, 20))
        with pytest.raises(ZeroDivisionError):
            list(spread(lambda number: 1 / number, [1, 0]))
        assert spread.shares(tmp_path) and not spread.shares(tmp_path / "absent")


def test_only_training_asks_for_a_gpu(spread_feed):
    with spreading(spread_feed.project, training=True) as training, spreading(spread_feed.project) as other:
        assert (training.resources, other.resources) == ({"GPU": 1}, {})


def test_a_worker_killed_in_training_leaves_the_model_and_forecast_of_one_machine(feeds, spread_feed):
    checkpoints, marker = spread_feed.directory / "store/training", spread_feed.directory / "killed"

    def die_after_a_checkpoint():
        import threading

        def watch():
            while not any(checkpoints.glob("*/*.safetensors")):
                time.sleep(0.005)
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

        threading.Thread(target=watch, daemon=True).start()

    with spreading(spread_feed.project) as spread:
        spread.client.run(die_after_a_checkpoint)
    alone = feeds(model__name="convcnp", model__steps=15)
    alone.rain, alone.slices = spread_feed.rain, 0  # The hour may have turned between the two.
    alone.drop(60)
    paths = [current_forecast(feed.project, None) for feed in (spread_feed, alone)]
    assert marker.exists()
    weights = [Path(models_of(f.project).weights(models_of(f.project).serving().id)) for f in (spread_feed, alone)]
    assert weights[0].read_bytes() == weights[1].read_bytes()
    xr.testing.assert_equal(*map(xr.load_dataset, paths))


def test_tiles_members_and_backtest_origins_equal_those_of_one_machine(feeds, dask_cluster, monkeypatch, tmp_path):
    monkeypatch.setattr("forecasting.model.tile_side", lambda *_: 16)
    feed, results = feeds(40, side=32), []
    for number, scheduler in enumerate((None, dask_cluster.scheduler_address)):
        feed.set(cluster__scheduler=scheduler)
        members, replayed = tmp_path / f"members{number}.nc", tmp_path / f"backtest{number}.nc"
        backtest(newest_history(feed.project), feed.label(35), every=1, members=8, out=replayed)
        issued = forecast(newest_history(feed.project), train(newest_history(feed.project).until(35)), newest=True)
        sample(feed.project, issued, members, members=40, seed=1)
        results.append([xr.load_dataset(path) for path in (issued, members, replayed)])
        forecasts_of(feed.project).withdraw(issued)
    for alone, spread in zip(*results, strict=True):
        xr.testing.assert_equal(alone, spread)


def test_a_cluster_without_workers_or_scheduler_is_not_waited_for(spread_feed, dask_cluster, monkeypatch):
    dask_cluster.scale(0)
    dask_cluster.sync(dask_cluster._correct_state)
    with spreading(spread_feed.project) as spread, pytest.raises(OSError, match="has had no worker"):
        monkeypatch.setattr(cluster, "PATIENCE", 0.5)  # Only now, since it also limits the time to connect.
        list(spread(abs, [1]))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        spread_feed.set(cluster__scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(OSError, match="No Dask scheduler answers"), spreading(spread_feed.project):
            pass
