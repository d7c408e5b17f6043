"""What a flow run leaves in Prefect's UI: a summary and a map."""

import base64
import io
import textwrap
from pathlib import Path

import xarray as xr
from prefect.artifacts import create_image_artifact, create_markdown_artifact

from pipelines.history import History
from pipelines.operations.deployments import queue_name
from pipelines.project import Project
from pipelines.store.files import NETCDF_LOCK
from pipelines.store.forecasts import provenance_of

_MOST_CELLS_ACROSS = 400


def leave_summary(directory: Path, lines: list[str]) -> None:
    # As a code block, in which a file's or a district's name is never taken for markup.
    block = textwrap.indent("\n".join("\n".join(lines).splitlines()), "    ", lambda _: True)
    create_markdown_artifact(block, key=_key(directory, "summary"), description="Summary")


def leave_map(project: Project, forecast: Path) -> None:
    """The picture is held in the artifact itself, so it needs no other server and goes when the run does."""
    address = f"data:image/webp;base64,{base64.b64encode(map_of(project, forecast)).decode()}"
    create_image_artifact(address, key=_key(project.directory, "map"), description="Map")


def map_of(project: Project, forecast: Path) -> bytes:
    """The mean and the upper end of the 90% interval at the last lead, as WebP."""
    from matplotlib.figure import Figure

    from pipelines.pictures import Painter

    provenance = provenance_of(forecast)
    history = History.open(project, provenance.snapshot, provenance.origin)
    name, space = history.values.name, history.values.dims[1:]
    stride = 1 if len(space) == 1 else max(history.values.shape[1:]) // _MOST_CELLS_ACROSS + 1
    thinned = dict.fromkeys(space, slice(None, None, stride))
    with NETCDF_LOCK, xr.open_dataset(forecast, engine="netcdf4", decode_times=False, decode_timedelta=False) as file:
        upper = file[f"{name}_quantile"][-1].sel(quantile=0.95, method="nearest")
        fields = {"mean": file[f"{name}_mean"][-1].load(), f"{float(upper['quantile']):g} quantile": upper.load()}
    values = {title: field.isel(thinned).values for title, field in fields.items()}
    painter, figure = Painter(history.observations.isel(thinned)), Figure(figsize=(7, 3.2))
    scale = painter.scale(*values.values())
    for axes, (title, field) in zip(figure.subplots(1, 2), values.items(), strict=True):
        painter.paint(axes, field, scale, f"{title} at the last lead")
    units = history.values.attrs.get("units", "1")
    figure.colorbar(scale, ax=figure.axes, shrink=0.8).set_label("" if units == "1" else units, parse_math=False)
    figure.suptitle(f"{name}, from {provenance.origin}", y=0.995, fontsize=10, parse_math=False)
    figure.savefig(picture := io.BytesIO(), format="webp", dpi=90)
    return picture.getvalue()


def _key(directory: Path, what: str) -> str:
    return f"{queue_name(directory)}-{what}".lower().replace("_", "-").replace(".", "-")
