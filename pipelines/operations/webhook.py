"""Telling the operator of a failure."""

import html
import logging
import os
from pathlib import Path

log = logging.getLogger(__name__)

# Not a setting: the address of a chat service's webhook is its secret.
VARIABLE = "FIELDCAST_WEBHOOK"


def notify(directory: Path, event: str, reason: str) -> None:
    """Post to the webhook, if there is one. Its own failure is logged without its address, and hides nothing."""
    if not (url := os.environ.get(VARIABLE, "").strip()):
        return
    import httpx

    # Chat services show "text", and take <...> in it for links and mentions.
    text = html.escape(f"Fieldcast, {directory.name}: {event}. {reason}", quote=False)
    body = {"text": text, "project": directory.name, "event": event, "reason": reason}
    try:
        answer = httpx.post(url, json=body, timeout=15)
    except (httpx.HTTPError, httpx.InvalidURL) as fault:
        log.warning("The webhook in %s was not reached (%s)", VARIABLE, type(fault).__name__)
    else:
        if not answer.is_success:
            log.warning("The webhook in %s answered HTTP %d", VARIABLE, answer.status_code)
