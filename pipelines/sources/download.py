"""Downloading one file through fsspec, whole or not at all."""

import errno
import filecmp
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import fsspec

from data_schemas.errors import InputError
from data_schemas.limits import check_limit
from pipelines.sources import retrying
from pipelines.sources.retrying import PASSING_STATUSES, PassingError, shown
from pipelines.store.files import replacing

log = logging.getLogger(__name__)

VALIDATORS = ("ETag", "Last-Modified", "LastModified")


def filesystem(url: str) -> Any:
    scheme = urlsplit(url).scheme
    if scheme in ("http", "https"):
        timeout = aiohttp.ClientTimeout(connect=retrying.CONNECT_SECONDS, sock_read=retrying.SILENCE_SECONDS)
        return fsspec.filesystem(scheme, client_kwargs={"timeout": timeout, "trust_env": True})
    if scheme != "s3":
        raise InputError(f"source.url: {shown(url)} must start with https://, http:// or s3://.")
    # Given no credentials, botocore would search for them, and public buckets need none.
    anonymous = not any(name in os.environ for name in ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_ROLE_ARN"))
    limits = {
        "connect_timeout": retrying.CONNECT_SECONDS,
        "read_timeout": retrying.SILENCE_SECONDS,
        "retries": {"total_max_attempts": 1},
    }
    try:
        server = fsspec.filesystem(
            "s3", anon=anonymous, config_kwargs=limits, use_listings_cache=False, skip_instance_cache=True
        )
    except ImportError:
        raise InputError(
            'source.url is on S3, which needs an extra. In the Fieldcast checkout, run: pip install ".[s3]"'
        ) from None
    server.retries = 1
    return server


def fetch(server: Any, url: str, path: Path, known: list | None) -> list | None:
    """Download the file unless the server has the version `known`. Returns its version; None if there is no file."""
    try:
        with _translating_faults(url):
            details = server.info(url)
            version = [details["size"], *(str(details[key]) for key in VALIDATORS if key in details)]
            if details["size"] == 0 or details["type"] != "file":  # Created, and not yet written.
                return None
            if details.get("mimetype") == "text/html":
                raise InputError(f"{shown(url)} is a web page, perhaps a login, and not data. Check source.url.")
            if version != known or len(version) == 1:
                _download(server, url, path, details["size"])
            return version
    except _AbsentError:
        return None
    except _UnchangedError:
        return version


class _AbsentError(Exception):
    pass


class _UnchangedError(Exception):
    pass


class _WithinLimit(fsspec.Callback):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.url = shown(url)

    def call(self, *_: object, **__: object) -> None:
        check_limit("bytes once unpacked", max(self.size or 0, self.value), self.url, "Use smaller files.")


def _download(server: Any, url: str, path: Path, size: int | None) -> None:
    log.info("Fetching %s", shown(url))
    with replacing(path) as partial:
        server.get_file(url, str(partial), callback=_WithinLimit(url))
        received = partial.stat().st_size
        if not received:
            raise _AbsentError
        if size not in (None, received):
            raise PassingError("the file is still being written")
        if path.exists() and filecmp.cmp(path, partial, shallow=False):
            raise _UnchangedError


@contextmanager
def _translating_faults(url: str) -> Iterator[None]:
    """fsspec reports every HTTP failure as a missing file, with the real one as its cause."""
    try:
        yield
    except (InputError, PassingError, _AbsentError, _UnchangedError):
        raise
    except Exception as error:
        cause = (error.__cause__ or error) if isinstance(error, FileNotFoundError) else error
        status = cause.status if isinstance(cause, aiohttp.ClientResponseError) else None
        if status in (404, 410) or (isinstance(error, FileNotFoundError) and (cause is error or url.startswith("s3"))):
            raise _AbsentError from None
        if isinstance(error, PermissionError) or (status and status not in PASSING_STATUSES):
            reason = f"HTTP {status}" if status else "access denied"
            raise InputError(f"{shown(url)} was refused ({reason}). Check source.url and your access to it.") from None
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        # The library's own message may repeat the address with its query.
        raise PassingError(
            f"HTTP {status}" if status else type(cause).__name__, getattr(cause, "headers", None)
        ) from None
