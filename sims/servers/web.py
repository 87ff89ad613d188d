"""Plain HTTP."""

from http.server import BaseHTTPRequestHandler
from typing import Any

from ..ports import WebTwin

_MAX_BODY_BYTES = 16_000_000


class WebHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, twin: WebTwin, *arguments: Any) -> None:
        self.twin = twin
        super().__init__(*arguments)

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > _MAX_BODY_BYTES:
            self.send_error(413)
            return
        try:
            status, body = self.twin.request(self.command, self.path, self.rfile.read(int(length)))
        except TimeoutError:
            self.rfile.read(1)  # silence, until the client gives up
            raise ConnectionAbortedError from None
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if body.startswith(b"{") and body.endswith(b"}"):
            self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet: a run makes thousands of requests."""
