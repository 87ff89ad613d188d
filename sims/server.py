"""Twins on loopback sockets."""

import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from .ports import StreamTwin, WebTwin

HOST = "127.0.0.1"
_MAX_BODY_BYTES = 16_000_000


class TwinServer(socketserver.ThreadingTCPServer):
    """Takes a free port at once, and answers on it after `start`."""

    daemon_threads = True
    twin: StreamTwin | WebTwin

    def __init__(self) -> None:
        super().__init__((HOST, 0), _StreamHandler)
        self.port = self.socket.getsockname()[1]

    def start(self, twin: StreamTwin | WebTwin) -> str:
        """Serve the twin, and give the address that lab.yaml would have for it."""
        self.twin = twin
        if isinstance(twin, WebTwin):
            self.RequestHandlerClass = _WebHandler
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        if isinstance(twin, WebTwin):
            return f"http://{HOST}:{self.port}"
        return f"socket://{HOST}:{self.port}" if twin.serial_port else f"TCPIP::{HOST}::{self.port}::SOCKET"

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _StreamHandler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: TwinServer

    def handle(self) -> None:
        assert isinstance(self.server.twin, StreamTwin)
        session = self.server.twin.connect()
        with suppress(ConnectionError):
            while data := self.request.recv(1 << 18):
                self.request.sendall(session.feed(data))


class _WebHandler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    protocol_version = "HTTP/1.1"
    server: TwinServer

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        assert isinstance(self.server.twin, WebTwin)
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > _MAX_BODY_BYTES:
            self.send_error(413)
            return
        status, body = self.server.twin.request(self.command, self.path, self.rfile.read(int(length)))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet: a run makes thousands of requests."""
