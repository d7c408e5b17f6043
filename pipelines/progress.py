"""Progress on standard error."""

import logging
import sys

from tqdm import tqdm

log = logging.getLogger(__name__)

_LOG_SECONDS = 30


def progress_bar(label: str, unit: str, total: int | None = None) -> tqdm:
    """A moving bar on a terminal; elsewhere, a line in the log now and then."""
    if sys.stderr.isatty():
        return tqdm(desc=label, unit=unit, total=total, mininterval=0.2)
    pace = {"delay": _LOG_SECONDS, "mininterval": _LOG_SECONDS, "miniters": 1}
    return tqdm(desc=label, unit=unit, total=total, bar_format="{desc}: {unit} {n} of {total}", file=_Log(), **pace)


class _Log:
    def write(self, text: str) -> None:
        if line := text.strip():
            log.info("%s", line)
