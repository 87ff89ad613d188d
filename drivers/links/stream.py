"""What all byte streams share: buffering, and never passing on a late reply."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from ..errors import LinkError, LinkTimeout

MAX_LINE_BYTES = 16_000_000


class StreamLink(ABC):
    """A stream that connects on first use. Reads and writes belong inside `exchange`."""

    raw_socket = False

    def __init__(self, address: str) -> None:
        self.address = address
        self.on_connect: Callable[[], None] = lambda: None
        self._timeout_s = 0.0
        self._buffer = bytearray()
        self._lock = threading.RLock()
        self.connected = False

    @contextmanager
    def exchange(self, timeout_s: float) -> Iterator[None]:
        """One request and its reply. If that is cut short, the next exchange gets a new connection."""
        with self._lock:
            self._timeout_s = timeout_s
            try:
                if not self.connected:
                    self._connect()
                    self.connected = True
                    self.on_connect()
                self._begin_exchange()
                yield
            except BaseException as error:
                self.close()
                if isinstance(error, TimeoutError):
                    raise LinkTimeout(f"no answer within {timeout_s:g} s") from error
                if isinstance(error, OSError):
                    raise LinkError(str(error)) from error
                raise

    def read_until(self, terminator: bytes) -> bytes:
        """Everything before the terminator, which is dropped."""
        searched = 0
        while (end := self._buffer.find(terminator, searched)) < 0:
            if len(self._buffer) > MAX_LINE_BYTES:
                raise LinkError(f"the reply has no end within {MAX_LINE_BYTES:,} bytes")
            searched = max(0, len(self._buffer) - len(terminator) + 1)
            self._buffer += self._receive()
        return self.read(end + len(terminator))[:end]

    def read(self, count: int) -> bytes:
        while len(self._buffer) < count:
            self._buffer += self._receive()
        data = bytes(memoryview(self._buffer)[:count])
        del self._buffer[:count]
        return data

    def close(self) -> None:
        with self._lock:
            self._buffer = bytearray()
            if self.connected:
                self.connected = False
                self._disconnect()

    def _begin_exchange(self) -> None:  # noqa: B027
        """For links that a reconnection does not clean."""

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def _receive(self) -> bytes:
        """At least one byte, or `TimeoutError`."""


class Session(Protocol):
    def feed(self, data: bytes) -> bytes:
        """Take bytes, and give those sent back."""


class DirectLink(StreamLink):
    """A stream to something in this process that speaks an instrument's bytes."""

    raw_socket = True

    def __init__(self, connect: Callable[[], Session], address: str = "sim") -> None:
        super().__init__(address)
        self._new_session = connect

    def write(self, data: bytes) -> None:
        self._buffer += self._session.feed(data)

    def _connect(self) -> None:
        self._session = self._new_session()

    def _disconnect(self) -> None:
        del self._session

    def _receive(self) -> bytes:
        raise TimeoutError
