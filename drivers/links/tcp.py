"""Raw sockets. pyvisa-py's stall for 40 ms between a write and a query, and read binary data slowly."""

import selectors
import socket
import time

from .stream import WAIT_S, StreamLink

_CONNECT_TIMEOUT_S = 3.0


class SocketLink(StreamLink):
    def __init__(self, address: str, host: str, port: int) -> None:
        super().__init__(address)
        self._peer = (host, port)
        self._scratch = memoryview(bytearray(1 << 20))

    def _connect(self) -> None:
        try:
            self._socket = socket.create_connection(self._peer, _CONNECT_TIMEOUT_S)
        except TimeoutError:
            raise ConnectionError(f"no connection within {_CONNECT_TIMEOUT_S:g} s") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.settimeout(WAIT_S)
        self._readable = selectors.DefaultSelector()
        self._readable.register(self._socket, selectors.EVENT_READ)

    def _disconnect(self) -> None:
        self._readable.close()
        self._socket.close()

    def _spoilt(self) -> bool:
        try:
            while self._readable.select(0):
                if not self._socket.recv(64).isspace():  # a block's line end may come late
                    return True
        except OSError:
            return True
        return False

    def _send(self, data: bytes, timeout_s: float) -> None:
        left, waits = memoryview(data), 0
        while left:
            try:
                left, waits = left[self._socket.send(left) :], 0
            except TimeoutError:
                waits += 1
                if waits * WAIT_S >= timeout_s:
                    raise TimeoutError(f"it took no data for {timeout_s:g} s") from None

    def _receive(self, deadline: float) -> memoryview:
        while time.monotonic() < deadline:
            try:
                count = self._socket.recv_into(self._scratch)
            except TimeoutError:
                continue
            if not count:
                raise ConnectionError("the instrument closed the connection")
            return self._scratch[:count]
        raise TimeoutError
