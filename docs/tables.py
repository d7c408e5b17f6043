"""The tables of settings.md and commands.md, from the schema and the parser. `make docs` writes them into the pages."""

import json
from argparse import Action, ArgumentParser
from typing import Any, Literal, get_args, get_origin

from data_schemas.covariate_settings import CovariateSettings
from data_schemas.settings import Settings
from fieldcast.cli import _parser

SECTIONS: dict[str, Any] = {name: field.annotation for name, field in Settings.model_fields.items()}
SECTIONS["covariates"] = CovariateSettings
COMMANDS: dict[str, ArgumentParser] = next(action.choices for action in _parser()._actions if action.choices)
COMMON = ("origin", "seed", "out")


def settings(section: str) -> str:
    """A setting that means what it does in [data] is only named."""
    fields, data = SECTIONS[section].model_fields, SECTIONS["data"].model_fields
    shared = [key for key in fields if key in data and fields[key].description == data[key].description]
    shared = [] if section == "data" else shared
    rows = []
    for key, field in fields.items():
        meaning = " ".join(field.description.split())
        if not all(choice in meaning for choice in _choices(field.annotation)):
            meaning += f" One of {_listed(_choices(field.annotation))}."
        unset = field.is_required() or field.default in (None, [], {})
        rows += [] if key in shared else [(f"`{key}`", "" if unset else f"`{json.dumps(field.default)}`", meaning)]
    table = _table(("setting", "default", "meaning"), rows)
    return f"{table}\n\nAlso, as in `[data]`: {_listed(shared)}." if shared else table


def command(name: str) -> str:
    """Options that are explained once for all commands are only named."""
    parser = COMMANDS[name]
    actions = [action for action in parser._actions if action.dest != "help"]
    needed = [_spelling(action) for action in actions if action.required or not action.option_strings]
    common = [f"[{_spelling(action)}]" for action in actions if action.dest in COMMON and not action.required]
    summary = f"`{' '.join(['fieldcast', name, *needed, *common])}`: {parser.description}"
    own = [action for action in actions if action.option_strings and action.dest not in COMMON]
    rows = [(f"`{_spelling(action)}`", action.help % vars(action)) for action in own]
    return f"{summary}\n\n{_table(('option', 'meaning'), rows)}" if rows else summary


def _spelling(action: Action) -> str:
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    value = value if isinstance(value, str) else " ".join(value)
    value = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(action.nargs, value)
    return f"{', '.join(action.option_strings)} {value}".strip()


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(heading: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in (heading, ["---"] * len(heading), *rows))
    return "\n".join(f"| {line} |" for line in lines)
