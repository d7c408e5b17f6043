"""Serve forecasts over HTTP, with a map viewer."""

import os
from argparse import ArgumentParser
from pathlib import Path

from fieldcast import options


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("directories", type=Path, nargs="+", metavar="DIR", help="the projects' folders")
    parser.add_argument(
        "--port",
        type=options.between(0, 65535),
        default=8000,
        metavar="N",
        help="the port; 0 takes a free one (default: 8000)",
    )
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="H",
        help="the address to listen on; one that lets other machines in needs FIELDCAST_TOKEN (default: 127.0.0.1)",
    )


def main(directories: list[Path], port: int, host: str) -> str:
    from fieldcast.service.access import TOKEN_VARIABLE, check_token

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    check_token(host, token)

    from fieldcast.service.app import serve

    serve(directories, host, port, token)
    return ""
