"""Arguments that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from data_schemas.limits import MAX_MEMBERS


def directory(parser: ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="the project's folder")


def out(parser: ArgumentParser, *, required: bool = False, metavar: str = "FILE.nc") -> None:
    parser.add_argument("--out", type=Path, metavar=metavar, required=required, help="write the result here")


def origin(parser: ArgumentParser) -> None:
    parser.add_argument("--origin", metavar="TIME", help="the last slice the forecast may see (default: the latest)")


def members(parser: ArgumentParser, *, default: str | None) -> None:
    """`default` says how many there are otherwise. Without one, the number must be given."""
    text = f"how many members to draw, up to {MAX_MEMBERS:,}" + f" (default: {default})" * bool(default)
    parser.add_argument("--members", type=between(1, MAX_MEMBERS), metavar="N", required=not default, help=text)


def seed(parser: ArgumentParser) -> None:
    text = "the seed of the members (default: the forecast's own)"
    parser.add_argument("--seed", type=between(0, 2**31 - 1), metavar="S", help=text)


def form(parser: ArgumentParser, suffixes: dict[str, str]) -> None:
    text = f"the result's format (default: as --out ends, in {', '.join(suffixes)}; else a table)"
    parser.add_argument("--format", dest="form", choices=suffixes.values(), help=text)


def between(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise ArgumentTypeError(f"must be a whole number from {least} to {most:,}")
        return int(text)

    return parse


def degrees(text: str) -> float:
    """Also as pasted from a map, with a comma after it, or as typed with a decimal comma."""
    try:
        return float(text.rstrip(",;°").replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ArgumentTypeError(
            f'"{text}" is not in decimal degrees, such as 11.97, or -3.5 for west or south'
        ) from None
