"""The process in which a project's Prefect server runs, on a socket that it inherits."""

import socket
import sys
import threading

import uvicorn


def _serve(descriptor: int) -> None:
    """Serve until standard input closes, which it does however the parent ends, `kill -9` included."""
    config = uvicorn.Config("prefect.server.api.server:create_app", factory=True, log_level="warning")
    server = uvicorn.Server(config)

    def watch() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=watch, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
