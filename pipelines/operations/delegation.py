"""Handing a training from a run to the GPU pool."""

import logging
import time
from pathlib import Path

from prefect import get_client

from data_schemas.errors import InputError
from pipelines.operations.deployments import Deployment, Pool, pool_name
from pipelines.operations.journal import Journal, up_lock
from pipelines.store.locks import is_held

log = logging.getLogger(__name__)


def deployment_of(directory: Path, pool: Pool) -> Deployment | None:
    """None unless `fieldcast up` is running the project on this run's server: a stopped one leaves its deployments."""
    return Deployment.find(get_client(sync_client=True), directory, pool) if is_held(up_lock(directory)) else None


def request_training(deployment: Deployment) -> None:
    if Journal(deployment.directory, "training").busy():
        log.info("A training is under way")
        return
    deployment.require_worker()
    if not deployment.under_way():
        deployment.start()
    log.info("A training is queued")


def await_training(deployment: Deployment) -> None:
    journal, asked = Journal(deployment.directory, "training"), time.time()
    request_training(deployment)
    while journal.busy() or deployment.under_way():
        if not journal.busy():
            deployment.require_worker()
        time.sleep(1)
    last = journal.last()
    if not last or (last.outcome != "killed" and (last.ended or 0) < asked):
        raise OSError(f"The training never began. See the log of the worker of {pool_name(deployment.pool)}.")
    if last.outcome != "completed":
        raise InputError(last.reason) if last.outcome == "failed" else OSError(f"The training was {last.outcome}.")
