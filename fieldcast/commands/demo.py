"""Simulate data, make a project, run it and draw the result."""

from argparse import ArgumentParser
from pathlib import Path


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "subject", nargs="?", choices=["rain", "malaria"], default="rain", help="what to simulate (default: rain)"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder (default: one in fieldcast-demo)")


def main(subject: str, out: Path | None) -> str:
    from fieldcast.demo import demonstrate

    return demonstrate(subject, out)
