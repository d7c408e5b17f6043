"""The application, and running it."""

import socket
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.middleware.gzip import GZipMiddleware

from data_schemas.errors import InputError
from fieldcast.service import downloads, listings, queries, viewing
from fieldcast.service.access import Gate
from fieldcast.service.catalogue import open_projects

# The pipelines and xarray import these on first use. Two threads that do so at once can leave one half made for good.
_IMPORTED_LATE = (
    "dask.array",
    "dask.distributed",
    "exactextract",
    "pint",
    "pyarrow.csv",
    "pyproj",
    "scipy.spatial",
    "pipelines.covariates.cells",
    "pipelines.estimates.datasets",
)


def application(directories: list[Path], token: str | None = None) -> FastAPI:
    for name in _IMPORTED_LATE:
        import_module(name)
    app = FastAPI(
        title="Fieldcast",
        summary="Published forecasts, read-only.",
        version=version("fieldcast"),
        # FastAPI's own pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        exception_handlers={InputError: _refused, RequestValidationError: _invalid, FileNotFoundError: _removed},
    )
    app.state.projects, app.state.turn = open_projects(directories), CapacityLimiter(1)
    app.add_api_route("/health", health, tags=["listings"])
    app.add_api_route("/health", health, methods=["HEAD"], include_in_schema=False)
    for module in (downloads, queries, viewing, listings):  # latest.nc must be tried before a forecast so named.
        app.include_router(module.routes)
    viewing.add_files(app)
    app.add_middleware(GZipMiddleware, minimum_size=4096, compresslevel=3, exclude_content_types=(downloads.NETCDF,))
    app.add_middleware(Gate, token)
    return app


def serve(directories: list[Path], host: str, port: int, token: str | None) -> None:
    """Prints its address once it listens, and runs until it is interrupted."""
    app = application(directories, token)
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Give another --port or --host.") from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Else an answer's body waits 40 ms for an ACK.
    address = f"http://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}/"
    print(f"The viewer and the forecasts are at {address}", flush=True)
    config = uvicorn.Config(app, log_level="warning", ws="none", server_header=False, timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listening])


async def health() -> dict[str, str]:
    """Needs no token, and tells nothing about the projects."""
    return {"status": "ok"}


async def _refused(request: Request, fault: InputError) -> JSONResponse:
    detail = str(fault)
    for name, project in request.app.state.projects.items():
        detail = detail.replace(str(project.directory), name)  # Where the folder is, is no business of a client's.
    return JSONResponse({"detail": detail}, 422)


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    fault = error.errors()[0]
    reason = fault["msg"].replace("Input should", "should").replace("Field required", "is needed")
    if fault["type"] == "extra_forbidden":
        reason = "is not a parameter here. /openapi.json lists those that are"
    return JSONResponse({"detail": f"{str(fault['loc'][1])[:80]} {reason}."}, 422)


async def _removed(request: Request, error: FileNotFoundError) -> JSONResponse:
    return JSONResponse({"detail": "The store no longer keeps all that this answer needs. Ask for the latest."}, 404)
