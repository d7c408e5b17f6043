"""The two requests that Fieldcast makes of DHIS2's web API."""

import itertools
import logging
import os
from typing import Any
from urllib.parse import urlsplit

import httpx

from data_schemas.errors import InputError
from data_schemas.input_settings import SourceSettings
from data_schemas.limits import check_limit
from pipelines.sources import retrying
from pipelines.sources.retrying import PASSING_STATUSES, PassingError, persistently, shown

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "DHIS2_TOKEN"
PAGE_SIZE = 200
LOCAL = [("http", host) for host in ("localhost", "127.0.0.1", "::1")]
# More rows than the server allows, and a query that timed out.
TOO_LARGE = ("E7128", "E7131")


class _TooLargeError(InputError):
    pass


def connect(address: str) -> httpx.Client:
    token, parts = os.environ.get(TOKEN_VARIABLE, "").strip(), urlsplit(address)
    if not token or not (token.isascii() and token.isprintable()):
        raise InputError(f"{shown(address)} needs a token. Put a DHIS2 personal access token in {TOKEN_VARIABLE}.")
    if parts.scheme != "https" and (parts.scheme, parts.hostname) not in LOCAL:
        raise InputError(
            f"source.dhis2: {shown(address)} must start with https://, or the token would travel in clear."
        )
    return httpx.Client(
        base_url=f"{shown(address).rstrip('/').removesuffix('/api')}/api/",
        headers={"Authorization": f"ApiToken {token}", "Accept": "application/json"},
        timeout=httpx.Timeout(retrying.SILENCE_SECONDS, connect=retrying.CONNECT_SECONDS),
    )


def _get(client: httpx.Client, resource: str, parameters: dict[str, Any], expected: str) -> dict[str, Any]:
    """A JSON reply that has the key `expected`."""
    url = f"{client.base_url}{resource}"

    def request() -> dict[str, Any]:
        try:
            response = client.get(resource, params=parameters)
        except httpx.HTTPError as error:
            raise PassingError(type(error).__name__) from None
        if response.status_code in PASSING_STATUSES:
            raise PassingError(f"HTTP {response.status_code}", response.headers)
        # Without a valid token DHIS2 may answer by redirecting to its login page.
        if response.status_code in (401, 403) or response.is_redirect:
            raise InputError(
                f"{url} was refused (HTTP {response.status_code}). Check {TOKEN_VARIABLE} and source.dhis2."
            )
        try:
            reply = dict(response.json())
        except (ValueError, TypeError):
            reply = {}
        if response.is_error:
            fault = _TooLargeError if reply.get("errorCode") in TOO_LARGE else InputError
            reason = str(reply.get("message", "no reason given"))[:300]
            raise fault(
                f"{url} was refused (HTTP {response.status_code}: {reason}). Check the settings under [source]."
            )
        if expected not in reply:
            raise PassingError("the reply is empty, or is not from DHIS2")
        return reply

    return persistently(request, url)


def organisation_units(client: httpx.Client, level: int) -> list[dict[str, Any]]:
    query = {"filter": f"level:eq:{level}", "fields": "id,name,geometry", "order": "id:asc", "pageSize": PAGE_SIZE}
    units: list[dict[str, Any]] = []
    for page in itertools.count(1):
        reply = _get(client, "organisationUnits.json", {**query, "page": page}, "organisationUnits")
        units += reply["organisationUnits"]
        pager = reply.get("pager", {})
        check_limit("places", max(len(units), pager.get("total", 0)), client.base_url, "Choose a higher source.level.")
        if not reply["organisationUnits"] or page >= pager.get("pageCount", 1):
            break
    if not units:
        raise InputError(f"{client.base_url} has no organisation units at level {level}. Check source.level.")
    return units


def analytics(client: httpx.Client, source: SourceSettings, periods: list[str]) -> dict[str, dict[str, str]]:
    """Each period's values by organisation unit."""
    log.info("Fetching %s to %s from DHIS2", periods[0], periods[-1])
    dimensions = [f"dx:{source.data_element}", f"pe:{';'.join(periods)}", f"ou:LEVEL-{source.level}"]
    try:
        reply = _get(client, "analytics.json", {"dimension": dimensions, "skipMeta": "true"}, "headers")
    except _TooLargeError:
        if len(periods) == 1:
            raise
        half = len(periods) // 2
        return analytics(client, source, periods[:half]) | analytics(client, source, periods[half:])
    found: dict[str, dict[str, str]] = {period: {} for period in periods}
    names = [header["name"] for header in reply["headers"]]
    for row in reply.get("rows", []):
        cells = dict(zip(names, row, strict=False))
        if cells.get("pe") not in found or not {"ou", "value"} <= set(cells):
            raise InputError(f"{client.base_url} answered with rows that were not asked for. Check source.every.")
        found[cells["pe"]][cells["ou"]] = cells["value"]
    return found
