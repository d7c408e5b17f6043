"""The periods that a source should have by now."""

import time
from datetime import UTC, datetime

import numpy as np

from data_schemas.calendars import DAY, STANDARD
from data_schemas.input_settings import SourceSettings
from data_schemas.limits import check_limit
from data_schemas.named_times import named_span
from data_schemas.periods import Step


def periods_due(source: SourceSettings, step: Step, *, ended: bool, first: int | None = None) -> list[datetime]:
    """The start of each period from `first` or source.since that has begun, or with `ended` is over."""
    first = named_span(source.since or "")[0] if first is None else first
    now = int(time.time())
    stop = min(now, named_span(source.until)[1] - 1) if source.until else now
    count = max(0, int((stop - first) / (step.days * DAY)) + 2)
    check_limit("time slices", count, "source.since", "Start later.")
    edges = step.advance(np.array([first]), np.arange(count + 1), STANDARD)
    due = (edges[:-1] <= stop) & (edges[1:] <= now if ended else True)
    return [datetime.fromtimestamp(start, UTC) for start in edges[:-1][due].tolist()]
