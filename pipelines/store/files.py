"""Writing a file so that it is either whole or absent."""

import errno
import hashlib
import json
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# netCDF-C is not thread-safe, even across different files.
NETCDF_LOCK = threading.RLock()

PARTIAL_SUFFIX = ".partial"
ROOM = 2**20  # bytes; a disk that cannot take this many more counts as full


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path beside `path` that takes its place, durably, if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
        _sync(path.parent)
    except Exception:
        # netCDF and safetensors have errors of their own for a full disk, which do not name it.
        _require_room(partial, path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def require_room(folder: Path) -> None:
    """Raise an OSError that says so if the disk is full."""
    probe = folder / f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
    try:
        _require_room(probe, folder)
    finally:
        probe.unlink(missing_ok=True)


def _require_room(scratch: Path, wanted: Path) -> None:
    try:
        with scratch.open("ab") as file:
            file.write(bytes(ROOM))
    except OSError as fault:
        if fault.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(
                f"The disk is full: {wanted} cannot be written ({fault.strerror}). Nothing stored was lost. "
                "Free some space, and lower retention.forecasts in fieldcast.toml to keep it free."
            ) from None


def _sync(folder: Path) -> None:
    """After a power cut, a pointer that was moved must not name a file whose renaming was lost."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_json(path: Path, content: object) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(content), encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """Empty if the file does not exist."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        return {}


def fingerprint(content: object) -> str:
    """A short name that changes whenever the JSON form of `content` does."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
