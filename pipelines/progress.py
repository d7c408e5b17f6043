"""Progress bars on standard error."""

import sys

from tqdm import tqdm


def progress_bar(label: str, unit: str, total: int | None = None) -> tqdm:
    """A moving bar on a terminal; in a log file, a line now and then."""
    seconds = 0.2 if sys.stderr.isatty() else 30
    return tqdm(desc=label, unit=unit, total=total, mininterval=seconds, maxinterval=2 * seconds)
