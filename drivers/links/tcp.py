"""Raw sockets. pyvisa-py's cannot turn Nagle off, and stall for 40 ms between a write and a query."""

import socket

from .stream import StreamLink

_CONNECT_TIMEOUT_S = 5.0


class SocketLink(StreamLink):
    raw_socket = True

    def __init__(self, address: str, host: str, port: int) -> None:
        super().__init__(address)
        self._peer = (host, port)

    def write(self, data: bytes) -> None:
        self._socket.settimeout(self._timeout_s)
        self._socket.sendall(data)

    def _connect(self) -> None:
        self._socket = socket.create_connection(self._peer, _CONNECT_TIMEOUT_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _disconnect(self) -> None:
        self._socket.close()

    def _receive(self) -> bytes:
        if data := self._socket.recv(1 << 18):
            return data
        raise ConnectionError("the instrument closed the connection")
