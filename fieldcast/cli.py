"""The command line: finding the command, and turning faults into messages and exit codes."""

import argparse
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

import fieldcast.commands
from data_schemas.errors import InputError
from pipelines.loading import load_quickly


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    _log_to_standard_error()
    load_quickly()
    try:
        result = options.pop("command")(**options)
    except InputError as fault:
        print(fault, file=sys.stderr)
        return 2
    except OSError as fault:
        print(fault, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    text, code = result if isinstance(result, tuple) else (result, 0)
    try:
        print(text, end="\n" if text else "", flush=True)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return code


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fieldcast",
        description="Calibrated forecast maps and coherent samples for rain and disease data.",
        epilog="Start with `fieldcast demo`; or with `fieldcast init DIR FILE`, and then `fieldcast run DIR`.",
    )
    parser.add_argument("--version", action="version", version=f"fieldcast {version('fieldcast')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(fieldcast.commands.__path__):
        module = import_module(f"fieldcast.commands.{found.name}")
        command = commands.add_parser(found.name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(command=module.main)
        module.declare(command)
    return parser


def _log_to_standard_error() -> None:
    logger = logging.getLogger("pipelines")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    logger.setLevel(logging.INFO)
