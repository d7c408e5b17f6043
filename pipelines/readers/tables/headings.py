"""What the heading of a column says about its role."""

import re
from collections.abc import Iterable

from pipelines.readers.spelling import words

# Each pattern is matched against the whole heading, in lower case and without accents, spaces or punctuation.
# Within a role, an earlier pattern is preferred.
_STATION = "(station|gauge|gage|posto|estacao|estacion)s?"
_AREA = (
    "(district|distrito|area|municipality|municipio|county|kreis|commune|lga|province|provincia|department|state|uf|"
    r"region|zone|country|organi[sz]ation(al)?unit|orgunit|ou|adm(in)?\d?)s?"
)
_PLACE = f"({_STATION}|{_AREA}|(site|location|place|city|facility)s?)"
ROLES = {
    "period": [
        "(period|week|month)(start|starting|beginning)(date)?|(calendar)?startdate",
        "period(id|code|o|e)?|timeperiod|isoweek|(year|epi)(week|month)",
        "(date|valid|obs)?time(stamp)?(utc)?|date|data|datum|fecha|day|ds",
        "(period|week|month)(end|ending)(date)?|(target|calendar)?enddate|periodname|week|month|pe",
    ],
    "year": ["(epi|iso|mmwr|calendar|report)?(year|yr)|yyyy|anos?|anio|annee|jahr"],
    "month": ["month(num|number|no|name)?|mon|mo|mes|meses|mois|monat"],
    "week": [
        "(epi|iso|mmwr|epidemiological|calendar)?(week|wk)(num|number|no|ofyear)?|semana(epi.*)?|se|semaine|woche|kw"
    ],
    "quarter": ["quarter|qtr|trimestre|quartal"],
    "day": ["day|dd|dia|jour|tag"],
    "clock": ["time(utc)?|hour|hr|hh|hora|heure|uhrzeit"],
    "minute": ["minute"],
    "about time": [".*(date|datum|timestamp)|date.*|period.*|doy|dayofyear|weekday|season|timeindex|t"],
    "place": [
        f"{_PLACE}(id|code|pcode|uid|no|number|key)|(id|code?|codigo){_PLACE}|.*(geo(id|code|codigo)|ibge)|fips|ags|ou|orgunit",
        f"{_PLACE}|id|code|uid",
        f"{_PLACE}name|name{_PLACE}|name|nome|nombre|nom",
    ],
    "station": [f"{_STATION}(id|code|no|number)", _STATION, f"{_STATION}name"],
    "area": [f"{_AREA}(id|code|pcode|uid|name)?|geo(id|code)|fips|ags"],
    "name": [f"{_PLACE}name|name{_PLACE}|name|nome|nombre|nom", _PLACE],
    "level": [r"orgunitlevel\d+"],
    "lon": ["(station|gauge)?(lon|long|lng|longitude|longitud)(deg|dd|e)?"],
    "lat": ["(station|gauge)?(lat|latitude|latitud)(deg|dd|n)?"],
    "x": ["(x|easting|utmx|xcoord)m?"],
    "y": ["(y|northing|utmy|ycoord)m?"],
    "population": [r"(total)?(population|pop|populacao|poblacion|einwohner)(size|total|estimate|\d{4})?"],
    "element": ["dxname|dataname|dataelementname", "dx|data|dataid|dataelement|indicator|variable|element|disease"],
    "value": ["(data)?value|valor|valeur|wert|count|n|number"],
    "cases": ["(disease|new|reported|total)?(cases?|casos|cas|falle|faelle)(count)?", ".*(cases|casos|admissions).*"],
    "rate": [r".*(incidence|incidencia|inzidenz|per\d+k?).*|.*rate"],
    "weather": [".*(temp|humidity|pressure).*|t(min|max|mean|avg|2m)"],
    "index": [r"firstcolumn|unnamed\d*|index|idx|row(id|no|number)?|no|nr|sn|fid|objectid|x\d*"],
}
_TOTAL = re.compile(
    r"((grand|sub|national|country|regional|overall) ?)?(totals?|totale|totaal|totais|totales)( general| geral)?"
    rf"|(sub ?)?total .+|.+ (sub ?)?total|sum|summe|gesamt|insgesamt|overall|national|nationwide|all( {_AREA})?"
)


def having(columns: list[str], role: str) -> list[str]:
    """The columns whose headings suit the role, the best first."""
    keys = {column: "".join(words(column)) for column in columns}
    found = [column for pattern in ROLES[role] for column in columns if re.fullmatch(pattern, keys[column])]
    return list(dict.fromkeys(found))


def having_any(columns: list[str], roles: Iterable[str]) -> list[str]:
    return [column for role in roles for column in having(columns, role)]


def first_having(columns: list[str], role: str) -> str | None:
    return next(iter(having(columns, role)), None)


def says_total(text: str) -> bool:
    return bool(_TOTAL.fullmatch(" ".join(words(text))))


def find_column(columns: list[str], wanted: str) -> str | None:
    """The column that a setting names, even if a later export changes its case or spacing."""
    return wanted if wanted in columns else next((c for c in columns if words(c) == words(wanted)), None)
