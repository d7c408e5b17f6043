"""Replay past forecasts and score them against the baselines."""

from argparse import ArgumentParser
from pathlib import Path

from fieldcast import options


def declare(parser: ArgumentParser) -> None:
    options.directory(parser)
    parser.add_argument("--from", dest="start", required=True, metavar="TIME", help="the last slice to train on")
    parser.add_argument(
        "--every",
        type=options.between(1, 10**9),
        default=1,
        metavar="N",
        help="forecast from every Nth slice (default: 1)",
    )
    parser.add_argument(
        "--model",
        dest="models",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="models to compare (default: the project's)",
    )
    options.members(parser, default="the setting forecast.members")
    options.out(parser)


def main(directory: Path, start: str, every: int, models: list[str], members: int | None, out: Path | None) -> str:
    from data_schemas.model_settings import model_named
    from pipelines.backtest import backtest
    from pipelines.destinations import open_project
    from pipelines.on_demand import newest_history
    from pipelines.verification.report import report

    names = [model_named(name) for name in " ".join(models).replace(",", " ").split()]
    history = newest_history(open_project(directory, out))
    result = backtest(history, start, every=every, members=members, out=out, models=names)
    text, page = report(result)
    return f"{text}\n\nMembers: {result.path}\nReport:  {page}"
