"""DHIS2's JSON replies as rows."""

from pathlib import Path
from typing import Any

import pandas as pd

from data_schemas.errors import InputError


def dhis2_frame(content: Any, path: Path) -> pd.DataFrame:
    """An analytics reply has `headers` and `rows`, with names in `metaData`; a data value set has `dataValues`."""
    if isinstance(content, dict) and "dataValues" in content:
        frame = pd.DataFrame(content["dataValues"])
        keys = ["dataElement", "period", "orgUnit", "value"]
        frame = frame.reindex(columns=[*keys, "categoryOptionCombo", "attributeOptionCombo"])
        if frame.duplicated(keys[:3]).any():
            raise InputError(f"{path} splits each count by category. Export the totals from DHIS2's analytics instead.")
        return frame[keys]
    if not isinstance(content, dict) or "headers" not in content:
        raise InputError(
            f"{path} is neither a DHIS2 analytics reply nor a data value set. "
            "Save a table as CSV; give boundaries with --districts."
        )
    frame = pd.DataFrame(content.get("rows", []), columns=[header["name"] for header in content["headers"]])
    names = {key: item.get("name", key) for key, item in content.get("metaData", {}).get("items", {}).items()}
    if "ou" in frame and "ouname" not in frame:
        frame["ouname"] = frame["ou"].map(lambda key: names.get(key, key))
    if "dx" in frame:
        frame["dxname"] = frame["dx"].map(lambda key: names.get(key, key))
    # With skipRounding or includeNumDen, the rest of the columns are arithmetic and not covariates.
    return frame.drop(columns=["numerator", "denominator", "factor", "multiplier", "divisor"], errors="ignore")
