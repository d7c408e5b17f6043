"""Checking the settings that a user gives, and writing them as fieldcast.toml."""

import difflib
import textwrap
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from data_schemas.covariate_settings import CovariateSettings
from data_schemas.errors import InputError
from data_schemas.forecasts import FORMAT_VERSION
from data_schemas.settings import Settings
from pipelines.store.files import replacing

Tables = dict[str, dict[str, Any]]


def validated(content: Tables, where: object) -> Settings:
    try:
        return Settings.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        depth = 3 if fault["loc"][0] == "covariates" else 2
        key = ".".join(map(str, fault["loc"][:depth])).removesuffix(".[key]")
        if fault["type"] == "extra_forbidden":
            raise InputError(f"{where}: {_unknown(key)}") from None
        reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if fault["type"] == "missing":
            reason = "has too few values" if len(fault["loc"]) > depth else "is needed"
        raise InputError(f"{where}: {key} {reason}.") from None


def with_overrides(content: Tables, overrides: dict[str, object]) -> Tables:
    """Keys are dotted, or bare where only one section has them. A third part is an entry of a table."""
    content = {name: dict(section) for name, section in content.items()}
    for key, value in overrides.items():
        matches = [known for known in _keys() if known.partition(".")[2] == key]
        if len(matches) > 1:
            raise InputError(f"--set {key} could mean {' or '.join(matches)}. Give the whole name.")
        parts = (matches[0] if matches else key).split(".", 2)
        if parts[0] == "covariates" and len(parts) < 3:
            raise InputError(f"--set {key} needs a name and a setting, as in covariates.rain.files=rain.nc.")
        if parts[0] != "covariates" and ".".join(parts[:2]) not in _keys():
            raise InputError(f"--set: {_unknown(key)}")
        section = content.setdefault(parts[0], {})
        section[parts[1]] = {**section.get(parts[1], {}), parts[2]: value} if len(parts) == 3 else value
    return content


def write_settings(path: Path, settings: Settings, heading: str) -> None:
    """Every setting appears under its description. Those that were not chosen are commented out."""
    lines = [*_comment(heading), "", "# How everything in this folder is stored. Do not change it."]
    lines.append(f"format = {FORMAT_VERSION}")
    sections = {name: section for name, section in settings if name != "covariates"}
    sections |= {f"covariates.{name}": section for name, section in settings.covariates.items()}
    for name, section in sections.items():
        lines += ["", *_comment(type(section).__doc__ or ""), f"[{name}]"]
        values = section.model_dump(mode="json")
        # A table such as [districts.aliases] takes in all that follows it, so tables go last.
        for key in sorted(values, key=lambda key: isinstance(values[key], dict)):
            lines += ["", *_comment(type(section).model_fields[key].description or "")]
            if isinstance(values[key], dict):
                lines += [f"[{name}.{key}]", *tomlkit.dumps(values[key]).splitlines()]
            elif values[key] is None:
                lines.append(f"# {key} =")
            else:
                lines.append("# " * (key not in section.model_fields_set) + tomlkit.dumps({key: values[key]}).strip())
    with replacing(path) as partial:
        partial.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _comment(text: str) -> list[str]:
    printable = ("".join(c if c.isprintable() else " " for c in line) for line in text.splitlines())
    return [f"# {part}" for line in printable for part in textwrap.wrap(line.strip(), 118)]


def _keys() -> list[str]:
    sections: dict[str, Any] = {name: field.annotation for name, field in Settings.model_fields.items()}
    return [
        f"{name}.{key}" for name, section in sections.items() if name != "covariates" for key in section.model_fields
    ]


def _unknown(key: str) -> str:
    known = {name: name for name in _keys()} | {name.partition(".")[2]: name for name in _keys()}
    if key.startswith("covariates."):
        known = {name: name for name in (f"{key.rpartition('.')[0]}.{own}" for own in CovariateSettings.model_fields)}
    near = difflib.get_close_matches(key, known, n=1)
    return f"{key} is not a setting. " + (f"Did you mean {known[near[0]]}?" if near else "Remove it.")
