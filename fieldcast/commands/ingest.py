"""Read the input into the project's store."""

from argparse import ArgumentParser
from pathlib import Path

from fieldcast import options


def declare(parser: ArgumentParser) -> None:
    options.directory(parser)
    options.out(parser)


def main(directory: Path, out: Path | None) -> str:
    from pipelines.destinations import open_project
    from pipelines.ingest import ingest
    from pipelines.observations_file import write_observations

    project = open_project(directory, out)
    ingested = ingest(project)
    if out:
        write_observations(project, ingested.snapshot, out)
    return ingested.report
