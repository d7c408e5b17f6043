"""The command line's arguments. Nothing heavy is imported until a command runs."""

import argparse
import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from data_schemas.errors import InputError
from data_schemas.limits import MAX_MEMBERS


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    _log_to_standard_error()
    # By default torch's threads spin while they wait, which makes small steps 20 times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        from fieldcast import commands

        print(getattr(commands, options.pop("command"))(**options))
    except InputError as fault:
        print(fault, file=sys.stderr)
        return 2
    except OSError as fault:
        print(fault, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fieldcast", description="Calibrated forecast maps and coherent samples for rain and disease data."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, on_project: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        if on_project:
            added.add_argument("directory", type=Path, metavar="DIR", help="the project's folder")
        return added

    def out(to: argparse.ArgumentParser, *, required: bool = False) -> None:
        to.add_argument("--out", type=Path, metavar="FILE.nc", required=required, help="write the result here")

    def origin(to: argparse.ArgumentParser) -> None:
        to.add_argument(
            "--origin", metavar="TIME", help="the last slice that the forecast may see (default: the latest)"
        )

    def members(to: argparse.ArgumentParser, *, required: bool) -> None:
        to.add_argument("--members", type=_between(1, MAX_MEMBERS), metavar="N", required=required, help="how many")

    demo = command("demo", "simulate data, make a project, run it and draw the result", on_project=False)
    demo.add_argument("subject", nargs="?", choices=["rain", "malaria"], default="rain")
    demo.add_argument("--out", type=Path, metavar="DIR", help="a new folder (default: one in fieldcast-demo)")

    init = command("init", "make a project from grids or tables, and say what was understood")
    init.add_argument("files", nargs="*", metavar="FILE", help="files, folders or patterns; none with a source")
    init.add_argument("--districts", metavar="FILE", help="the districts' boundaries")
    init.add_argument("--variable", metavar="NAME", help="the variable or column to forecast")
    init.add_argument("--leads", metavar="N", help="slices to forecast; 0 fills gaps, 0..N does both")
    init.add_argument("--model", metavar="NAME", help="convcnp (default), convlnp, persistence or climatology")
    init.add_argument("--set", dest="assignments", action="append", default=[], metavar="KEY=VALUE", help="any setting")

    command("run", "ingest, train if due, forecast and verify, as a Prefect flow")
    out(command("ingest", "read the input into the project's store"))
    command("train", "train on all the observations")

    forecast = command("forecast", "publish forecast maps and members")
    origin(forecast)
    out(forecast)

    sample = command("sample", "draw any number of members of a forecast")
    members(sample, required=True)
    sample.add_argument("--seed", type=_between(0, 2**31 - 1), metavar="S", help="default: the forecast's own")
    origin(sample)
    out(sample, required=True)

    backtest = command("backtest", "replay past forecasts and score them against the baselines")
    backtest.add_argument("--from", dest="start", required=True, metavar="TIME", help="the last slice to train on")
    backtest.add_argument("--every", type=_between(1, 10**9), default=1, metavar="N", help="slices between origins")
    members(backtest, required=False)
    out(backtest)
    return parser


def _between(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be a whole number from {least} to {most:,}")
        return int(text)

    return parse


def _log_to_standard_error() -> None:
    logger = logging.getLogger("pipelines")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    logger.setLevel(logging.INFO)
