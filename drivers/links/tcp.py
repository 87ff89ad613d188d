"""Raw sockets. pyvisa-py's stall for 40 ms between a write and a query, and read binary data slowly."""

import selectors
import socket
import time

from .stream import WAIT_S, StreamLink

_CONNECT_TIMEOUT_S = 3.0
_POLL_S, _LONGEST_REST = 100e-6, 1000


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
        self._at_once = self._socket.dup()  # the same connection, for calls that must not wait
        self._at_once.setblocking(False)
        self._readable = selectors.DefaultSelector()
        self._readable.register(self._socket, selectors.EVENT_READ)
        self._rest = self._resting = 0

    def _disconnect(self) -> None:
        self._readable.close()
        self._at_once.close()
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
        try:
            if (sent := self._at_once.send(data)) == len(data):
                return
        except BlockingIOError:
            sent = 0
        left, waits = memoryview(data)[sent:], 0
        while left:
            try:
                left, waits = left[self._socket.send(left) :], 0
            except TimeoutError:
                waits += 1
                if waits * WAIT_S >= timeout_s:
                    raise TimeoutError(f"it took no data for {timeout_s:g} s") from None

    def _receive(self, deadline: float) -> memoryview:
        count = None
        while count is None:
            if time.monotonic() >= deadline:
                raise TimeoutError
            try:
                if self._resting:
                    self._resting -= 1
                    count = self._socket.recv_into(self._scratch)
                else:
                    count = self._poll()
            except TimeoutError:
                pass
        if not count:
            raise ConnectionError("the instrument closed the connection")
        return self._scratch[:count]

    def _poll(self) -> int | None:
        """A program on this PC answers sooner than a sleeping process wakes. A slower one is polled ever less often."""
        until = time.perf_counter() + _POLL_S
        while True:
            try:
                count = self._at_once.recv_into(self._scratch)
            except BlockingIOError:
                if time.perf_counter() > until:
                    self._resting = self._rest = min(2 * self._rest + 1, _LONGEST_REST)
                    return None
            else:
                self._rest //= 2
                return count
