"""What the servers that the manual names would answer."""

import gzip
import json
import re
from urllib.parse import parse_qs, urlsplit

import rasterio

from tests.input_files import boundaries, rain

HOSTS = r"https://(data\.chc\.ucsb\.edu|hmis\.example\.org)(?=[/\s]|$)"
UNITS = [
    {"id": f"District00{number}", "name": feature["properties"]["name"], "geometry": feature["geometry"]}
    for number, feature in enumerate(boundaries()["features"])
]


def answer(request):
    address = urlsplit(request.path)
    if found := re.search(r"/2023/chirps-v2\.0\.2023\.01\.0(\d)\.tif\.gz$", address.path):
        return 200, {}, _east_africa(int(found[1]))
    if address.path.startswith("/api/") and request.headers["Authorization"] == "ApiToken d2pat_...":
        return 200, {}, json.dumps(_dhis2(parse_qs(address.query))).encode()
    return 404, {}, b""


def _east_africa(day):
    placing = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, 25, 0, -1, 10)}
    with rasterio.MemoryFile() as image:
        with image.open("GTiff", 15, 15, 1, dtype="float32", **placing) as file:
            file.write(rain((1, 15, 15), day))
        return gzip.compress(image.read(), mtime=0)


def _dhis2(query):
    if "dimension" not in query:
        return {"organisationUnits": UNITS}
    asked = dict(dimension.split(":") for dimension in query["dimension"])
    rows = [[asked["dx"], week, unit["id"], "7"] for week in asked["pe"].split(";") for unit in UNITS]
    return {"headers": [{"name": name} for name in ("dx", "pe", "ou", "value")], "rows": rows}
