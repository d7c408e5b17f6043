"""Opening compressed files, within the limit on their unpacked size."""

import gzip
import io
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from data_schemas.errors import InputError
from data_schemas.limits import check_limit

SPLIT = "Split it into several files."


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Each format's library fails in its own way on a damaged file, so all their errors are caught."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:200] or type(error).__name__
        raise InputError(
            f"{path} cannot be read ({reason}). If it is damaged or still being written, replace it and run again."
        ) from error


def unpack(path: Path, target: BinaryIO) -> None:
    """A gzip file is measured first, as it does not state a true size."""
    with gzip.open(path) as packed:
        while packed.read(2**24):
            check_limit("bytes once unpacked", packed.tell(), path, SPLIT)
        packed.seek(0)
        shutil.copyfileobj(packed, target)


def unpacked_bytes(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        check_limit("bytes once unpacked", path.stat().st_size, path, SPLIT)
        return path.read_bytes()
    buffer = io.BytesIO()
    unpack(path, buffer)
    return buffer.getvalue()


def check_archive(path: Path) -> None:
    """Workbooks and zipped shapefiles are zip archives."""
    size = path.stat().st_size
    if path.is_file() and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    check_limit("bytes once unpacked", size, path, SPLIT)
