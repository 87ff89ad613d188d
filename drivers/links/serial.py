"""Serial ports, and their URLs such as socket://host:port."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from ..claims import is_overriding
from .stream import WAIT_S, StreamLink
from .tcp import SocketLink

_SOCKET = re.compile(r"socket://([^:/]+):(\d{1,5})/?", re.IGNORECASE)
_WRITE_TIMEOUT_S = 2.0


def serial_link(address: str, baud: int) -> StreamLink:
    if match := _SOCKET.fullmatch(address):  # pyserial reads these a byte at a time, with Nagle's algorithm on
        return SocketLink(address, match[1], int(match[2]))
    return SerialLink(address, baud)


class SerialLink(StreamLink):
    """The port stays open after a timeout, because opening it again reboots some boards."""

    def __init__(self, address: str, baud: int) -> None:
        super().__init__(address)
        self._baud = baud
        self._port: serial.SerialBase | None = None

    def close(self) -> None:
        with self._lock:
            super().close()
            self._release()

    def _connect(self) -> None:
        with self._using() as port:
            port.read(port.in_waiting)

    def _disconnect(self) -> None:
        pass

    def _spoilt(self) -> bool:
        with suppress(OSError), self._using() as port:
            return bool(port.read(port.in_waiting).strip())
        return True

    def _send(self, data: bytes, timeout_s: float) -> None:
        with self._using() as port:
            port.write(data)

    def _receive(self, deadline: float) -> bytes:
        while time.monotonic() < deadline:
            with self._using() as port:
                if data := port.read(max(1, port.in_waiting)):
                    return bytes(data)
        raise TimeoutError

    @contextmanager
    def _using(self) -> Iterator["serial.Serial"]:
        try:
            yield self._port or self._open()  # type: ignore[misc]
        except OSError:  # unplugged: the name may come back, but this handle will not
            self._release()
            raise

    def _open(self) -> serial.SerialBase:
        try:
            port = serial.serial_for_url(self.address, self._baud, timeout=WAIT_S, do_not_open=True)
            port.exclusive = None if is_overriding() else True  # a frozen holder reads nothing
            if "://" not in self.address:  # RFC 2217 has no write timeout
                port.write_timeout = _WRITE_TIMEOUT_S
            port.dtr = False  # asserting it reboots some boards
            port.open()
        except ValueError as error:
            raise OSError(str(error)) from error
        self._port = port
        return port

    def _release(self) -> None:
        port, self._port = self._port, None
        if port:
            with suppress(OSError):
                port.close()
