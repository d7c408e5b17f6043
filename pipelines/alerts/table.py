"""The alerts of a published forecast as tables."""

import numpy as np
import pandas as pd

from pipelines.alerts.outlook import Outlook

_DISTRICT = ["district", "name"]
_PERIOD = ["period", "threshold", "expected"]
ALERT_COLUMNS = [*_DISTRICT, "alert", "probability", "status", *_PERIOD, "last_cases", "last_threshold"]
PERIOD_COLUMNS = [*_DISTRICT, "lead", *_PERIOD, "usual", "probability"]


def alert_table(outlook: Outlook) -> pd.DataFrame:
    """A row for each district, the likeliest outbreak first. `period` is the one likeliest to pass its threshold."""
    likeliest = np.array(outlook.ahead)[np.nan_to_num(outlook.chances[outlook.ahead]).argmax(0)]
    probability = pd.array(outlook.probability.round(3), "Float64")
    table = period_table(outlook).iloc[len(outlook.chances) * np.arange(len(likeliest)) + likeliest]
    table = table.assign(
        alert=probability >= outlook.settings.probability,
        probability=probability.to_numpy(float),
        status=pd.array(outlook.status, "str"),
        last_cases=outlook.reports.counts[-1],
        last_threshold=outlook.lately.threshold[0],
    )
    return table[ALERT_COLUMNS].sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def period_table(outlook: Outlook) -> pd.DataFrame:
    """A row for each district and forecast period."""
    file, sites = outlook.file, outlook.file.sites.names
    columns = [
        *(np.repeat(texts, len(file.leads)) for texts in (sites.ids, sites.names)),
        np.tile(file.leads, len(sites.ids)),
        np.tile([file.interval(lead, lead)[0] for lead in file.leads], len(sites.ids)),
        outlook.coming.threshold.T.ravel(),
        outlook.expected.T.ravel().round(2),
        outlook.coming.usual.T.ravel(),
        outlook.chances.T.ravel().round(3),
    ]
    return pd.DataFrame(dict(zip(PERIOD_COLUMNS, columns, strict=True)))
