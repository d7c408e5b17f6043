"""A forecast's outbreak alerts, worked out once."""

from dataclasses import dataclass
from threading import Condition

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from pipelines.alerts.outlook import Outlook
from pipelines.alerts.table import alert_table
from pipelines.estimates.published import Published


@dataclass(frozen=True)
class Alerts:
    table: pd.DataFrame
    thresholds: np.ndarray  # (lead, site)
    chances: np.ndarray  # (lead, site): of passing them
    probability: np.ndarray  # (site,): of doing so at any lead


@cached(
    LRUCache(16), lambda forecast: (forecast.file.path, repr(forecast.project.settings.alerts)), condition=Condition()
)
def alerts_of(forecast: Published) -> Alerts | None:
    """By the settings as they are now, so a changed rule needs no restart. None for anything but counts of cases."""
    if not (outlook := Outlook.of(forecast)):
        return None
    return Alerts(
        alert_table(outlook), outlook.coming.threshold, outlook.chances.round(3), outlook.probability.round(3)
    )
