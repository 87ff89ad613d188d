"""A port for one twin."""

import socket
import socketserver
import sys
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from ..ports import StreamTwin, WebTwin
from .hislip import HislipHandler
from .raw import RawHandler
from .vxi11 import Vxi11Handler
from .web import WebHandler

HOST = "127.0.0.1"
TRANSPORTS = ("socket", "hislip", "vxi11")
_HANDLERS: dict[str, tuple[Any, str]] = {
    "serial": (RawHandler, "socket://{}:{}"),
    "socket": (RawHandler, "TCPIP::{}::{}::SOCKET"),
    "hislip": (HislipHandler, "TCPIP::{}::hislip0,{}::INSTR"),
    "vxi11": (Vxi11Handler, "TCPIP::{},{}::inst0::INSTR"),
    "http": (WebHandler, "http://{}:{}"),
}


class TwinServer(socketserver.ThreadingTCPServer):
    """Takes a free port at once, and answers on it after `start`."""

    daemon_threads = True
    request_queue_size = 32

    def __init__(self) -> None:
        super().__init__((HOST, 0), socketserver.BaseRequestHandler)
        self.port = self.socket.getsockname()[1]
        self.sessions: dict[int, Any] = {}  # HiSLIP's, each of which has two connections
        self._clients: set[socket.socket] = set()

    def start(self, twin: StreamTwin | WebTwin, transport: str = "socket") -> str:
        """Serve the twin, over `transport` if its instrument has that, and give its address for lab.yaml."""
        offered = ("http",) if isinstance(twin, WebTwin) else twin.transports
        handler, address = _HANDLERS[transport if transport in offered else offered[0]]
        self.RequestHandlerClass = partial(handler, twin)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return address.format(HOST, self.port)

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._clients.add(request)
        try:
            super().finish_request(request, client_address)
        finally:
            self._clients.discard(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # clients come and go
            super().handle_error(request, client_address)
