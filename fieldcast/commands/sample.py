"""Draw any number of members of a forecast."""

from argparse import ArgumentParser
from pathlib import Path

from fieldcast import options


def declare(parser: ArgumentParser) -> None:
    options.directory(parser)
    options.members(parser, default=None)
    options.seed(parser)
    options.origin(parser)
    options.out(parser, required=True)


def main(directory: Path, members: int, seed: int | None, origin: str | None, out: Path) -> str:
    from pipelines.destinations import open_project
    from pipelines.estimates.published import find_published
    from pipelines.issuing import sample

    project = open_project(directory, out)
    sample(project, find_published(directory, origin).file.path, out, members=members, seed=seed)
    return str(out)
