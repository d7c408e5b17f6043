"""Trying a request again when the fault may pass."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

import tenacity

from data_schemas.errors import InputError

log = logging.getLogger(__name__)

ATTEMPTS = 5
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 120.0
CONNECT_SECONDS = 15.0
SILENCE_SECONDS = 120.0

PASSING_STATUSES = (408, 429, 500, 502, 503, 504)

Result = TypeVar("Result")


class PassingError(Exception):
    """A timeout, a broken connection or a busy server. `headers` may hold its Retry-After."""

    def __init__(self, reason: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(reason)
        asked = (headers or {}).get("Retry-After", "")
        self.wait = float(asked) if asked.isdecimal() else 0.0


def shown(url: str) -> str:
    """Without the query, which is where signed addresses keep their secret."""
    return urlsplit(url)._replace(query="", fragment="").geturl()


def persistently(request: Callable[[], Result], url: str) -> Result:
    """Waits twice as long each time, or as long as the server asks."""

    def wait(state: Any) -> float:
        fault = state.outcome.exception()
        return min(max(FIRST_WAIT_SECONDS * 2 ** (state.attempt_number - 1), fault.wait), LONGEST_WAIT_SECONDS)

    def report(state: Any) -> None:
        log.warning("%s: %s. Trying again in %.0f s", shown(url), state.outcome.exception(), state.upcoming_sleep)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PassingError),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=wait,
        before_sleep=report,
        reraise=True,
    )
    try:
        return retrying(request)
    except PassingError as fault:
        raise InputError(
            f"{shown(url)} could not be fetched in {ATTEMPTS} attempts: {fault}. "
            "Check the address under [source] and the network, then run again; what was fetched is kept."
        ) from None
