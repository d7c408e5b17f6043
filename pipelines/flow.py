"""The Prefect flows. Tasks pass only paths and ids; the store, not Prefect, knows what is already done."""

import logging
from pathlib import Path

from prefect import flow, runtime, task
from prefect.cache_policies import NO_CACHE
from prefect.context import get_run_context
from prefect.states import Completed, State

from pipelines.forecast import forecast
from pipelines.history import History
from pipelines.ingest import ingest
from pipelines.operations.delegation import await_training, deployment_of, request_training
from pipelines.operations.deployments import FLOWS
from pipelines.operations.journal import Journal
from pipelines.operations.policy import time_to_retrain, unusable
from pipelines.operations.reporting import reported
from pipelines.operations.retention import apply_retention, retention_due
from pipelines.project import Project
from pipelines.serving import retrain, stored_history
from pipelines.train import models_of
from pipelines.verify import verify

log = logging.getLogger(__name__)


@flow(name=FLOWS["cpu"], flow_run_name="{directory.name}", persist_result=False)
def cycle(directory: Path) -> Path | State | None:
    """Ingest, forecast with the serving model and verify; then retrain if that is due. Returns the forecast's path.

    A run of the deployment never waits for a training, and returns None while there is no model yet.
    """
    run = get_run_context().flow_run  # type: ignore[union-attr]
    unattended = bool(run and run.deployment_id)
    if run and run.auto_scheduled and Journal(directory, "run").busy():
        return Completed(name="Skipped", message="The run before it has not ended.")
    with reported(directory):
        path = _publish(directory, unattended)
        if _renew_model(directory, unattended):
            path = _publish(directory, unattended)
    return path


@flow(name=FLOWS["gpu"], flow_run_name="{directory.name}", persist_result=False)
def training(directory: Path) -> None:
    """Train a new model if one is due, and ask for a forecast with it."""
    with reported(directory):
        if _train(directory) and (cycles := deployment_of(directory, "cpu")):
            cycles.start()


def _publish(directory: Path, unattended: bool) -> Path | None:
    with Journal(directory, "run").recording(runtime.flow_run.id):
        if unattended and (cycles := deployment_of(directory, "cpu")):
            cycles.drop_missed_runs()
        _ingest(directory)
        project = Project.open(directory)
        history, serving = stored_history(project), models_of(project).serving()
        while unusable(serving, history) or not serving:
            if not (pool := deployment_of(directory, "gpu")):
                _train(directory)
            elif unattended:
                request_training(pool)
                return None
            else:
                await_training(pool)
            history, serving = stored_history(project), models_of(project).serving()
        path = _forecast(directory, history.snapshot, serving.id)
        if unattended:  # The command line prints it.
            log.info("The latest forecast is %s", path)
        _verify(directory, history.snapshot)
        if retention_due(project):
            _retain(directory)
    return path


def _renew_model(directory: Path, unattended: bool) -> bool:
    """Whether another model now serves. With a pool to train in, the run only asks for one."""
    if not time_to_retrain(stored_history(Project.open(directory)), unattended=unattended):
        return False
    if not (pool := deployment_of(directory, "gpu")):
        return _train(directory)
    try:
        request_training(pool)
    except OSError as fault:
        log.warning("%s", fault)
        Journal(directory, "training").record_failure(fault)  # The forecast is out, so the run has not failed.
    return False


@task(name="ingest", cache_policy=NO_CACHE)
def _ingest(directory: Path) -> None:
    ingest(Project.open(directory))


@task(name="train", cache_policy=NO_CACHE)
def _train(directory: Path) -> bool:
    project = Project.open(directory)
    return models_of(project).serving() != retrain(project, runtime.flow_run.id)


@task(name="forecast", cache_policy=NO_CACHE)
def _forecast(directory: Path, snapshot: str, model: str) -> Path:
    project = Project.open(directory)
    return forecast(History.open(project, snapshot), models_of(project).required(model), newest=True)


@task(name="verify", cache_policy=NO_CACHE)
def _verify(directory: Path, snapshot: str) -> None:
    verify(History.open(Project.open(directory), snapshot))


@task(name="retention", cache_policy=NO_CACHE)
def _retain(directory: Path) -> None:
    apply_retention(Project.open(directory))
