"""Published forecasts, and the symbolic links that point to them.

<origin>_<id>.nc     never changed once written
by-origin/<origin>.nc  the one last issued for that origin
latest.nc            the one last issued from the newest observations
"""

import filecmp
import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

import netCDF4

from data_schemas.forecasts import Provenance
from pipelines.store.files import NETCDF_LOCK, PARTIAL_SUFFIX


@dataclass(frozen=True)
class ForecastStore:
    folder: Path

    def path(self, origin: str, identity: str) -> Path:
        return self.folder / f"{_stamp(origin)}_{identity}.nc"

    def latest(self) -> Path | None:
        return self._followed(self.folder / "latest.nc")

    def issued_at(self, origin: str) -> Path | None:
        return self._followed(self.folder / "by-origin" / f"{_stamp(origin)}.nc")

    def issued(self) -> list[Path]:
        """One forecast for each origin, oldest first."""
        return list(filter(None, map(self._followed, sorted(self.folder.glob("by-origin/*.nc")))))

    def stored(self) -> list[Path]:
        """Every forecast, with those that a later one for the same origin has replaced."""
        return sorted(self.folder.glob("*T*_*.nc"))

    def withdraw(self, path: Path) -> None:
        link = self.folder / "by-origin" / f"{path.stem.partition('_')[0]}.nc"
        if self._followed(link) == path:
            link.unlink()
        path.unlink()

    def publish(self, path: Path, origin: str, *, latest: bool) -> None:
        for copy in [link for link in self.folder.glob("by-origin/*.nc") if not link.is_symlink()]:
            if original := self._followed(copy):
                _point(copy, original)
        _point(self.folder / "by-origin" / f"{_stamp(origin)}.nc", path)
        if latest:
            _point(self.folder / "latest.nc", path)

    def _followed(self, link: Path) -> Path | None:
        """zip and scp copy a link as the file that it points to, which is then known by its content."""
        if not link.exists():
            return None
        if link.is_symlink():
            return link.resolve()
        candidates = self.stored()[::-1] if link.stem == "latest" else self.folder.glob(f"{link.stem}_*.nc")
        return next((path.resolve() for path in candidates if filecmp.cmp(path, link, shallow=False)), None)


def provenance_of(path: Path) -> Provenance:
    with NETCDF_LOCK, netCDF4.Dataset(path) as file:
        return Provenance.of(file.__dict__)


def _stamp(origin: str) -> str:
    """2015-07-27T23:55 as 20150727T235500."""
    day, _, clock = re.sub("[-:]", "", origin).partition("T")
    return f"{day}T{clock:0<6}"


def _point(link: Path, target: Path) -> None:
    if link.resolve() != target:
        link.parent.mkdir(exist_ok=True)
        partial = link.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
        partial.symlink_to(os.path.relpath(target, link.parent))
        partial.replace(link)
