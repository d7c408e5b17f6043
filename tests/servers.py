"""An HTTP server on loopback that stands in for a source."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch


class Handler(BaseHTTPRequestHandler):
    """Answers with the server's next fault if it has one, else with `server.answer(request)`."""

    def do_GET(self):
        self.server.requests.append((self.command, self.path))
        fault = self.server.faults.pop(0) if self.server.faults and self.command == "GET" else None
        if fault == "silence":
            self.server.closing.wait()
            return
        status, headers, body = fault if isinstance(fault, tuple) else self.server.answer(self)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def stand_in():
    unproxied = patch.dict(os.environ, no_proxy="127.0.0.1", NO_PROXY="127.0.0.1")
    with unproxied, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults, server.closing = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
