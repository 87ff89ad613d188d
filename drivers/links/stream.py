"""What all byte streams share: buffering, deadlines, and never passing on a late reply."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeVar

from ..errors import LinkError, LinkTimeout

T = TypeVar("T")

MAX_LINE_BYTES = 16_000_000
WAIT_S = 0.1  # waits are cut into pieces, since Ctrl-C cannot end one on Windows
_S_PER_BYTE = 1e-5  # a long reply earns time as it arrives, and one that trickles does not


class StreamLink(ABC):
    """A stream that connects on first use. Reads and writes belong inside `exchange`."""

    framed = False  # whether it marks the end of each message and has a device clear, as VISA's transports do
    shared = True  # whether other processes can reach the same instrument

    def __init__(self, address: str) -> None:
        self.address = address
        self.on_connect: Callable[[], None] = lambda: None
        self.connected = False
        self._timeout_s = self._deadline = 0.0
        self._buffer = bytearray()
        self._lock = threading.RLock()
        self._busy = self._skipping = False

    @contextmanager
    def exchange(self, timeout_s: float) -> Iterator[None]:
        """One request and its reply. If that is cut short, the next exchange starts with a new greeting."""
        with self._lock:
            try:
                self._begin(timeout_s)
                yield
            except BaseException as error:
                self._give_up(error)
            finally:
                self._busy = False

    def ask(self, request: bytes, read: Callable[[], T], timeout_s: float) -> T:
        """An `exchange` in one call, which costs a sweep less than a `with` block."""
        with self._lock:
            try:
                self._begin(timeout_s)
                self.write(request)
                return read()
            except BaseException as error:
                self._give_up(error)
            finally:
                self._busy = False

    def when_idle(self, action: Callable[[], None]) -> None:
        """Run a timer's exchange, unless another is under way."""
        if self._lock.acquire(blocking=False):
            try:
                if not self._busy:
                    action()
            finally:
                self._lock.release()

    def write(self, data: bytes, *, secret: bool = False) -> None:
        """What is `secret` stays out of recordings."""
        self._send(data, self._timeout_s)
        self._deadline = time.monotonic() + self._timeout_s

    def read_until(self, terminator: bytes, limit: int = MAX_LINE_BYTES) -> bytes:
        """Everything before the terminator, which is dropped."""
        if not self._buffer:
            self._fill()
        searched = 0
        while (end := self._buffer.find(terminator, searched)) < 0:
            if len(self._buffer) > limit:
                raise LinkError(f"the reply has no end within {limit:,} bytes")
            searched = max(0, len(self._buffer) - len(terminator) + 1)
            self._fill()
        data = bytes(self._buffer[:end])
        del self._buffer[: end + len(terminator)]
        return data

    def read(self, count: int) -> bytearray:
        while len(self._buffer) < count:
            self._fill()
        if 2 * count < len(self._buffer):
            data = self._buffer[:count]
            del self._buffer[:count]
        else:  # hands over a large block without copying it
            data, self._buffer = self._buffer, self._buffer[count:]
            del data[count:]
        return data

    def read_rest(self) -> bytearray:
        """On a framed link, what is left of the message."""
        return self.read(len(self._buffer))

    def skip_line_end(self) -> None:
        """Drop a line end if one comes next, without waiting to see whether it does."""
        if self._buffer.startswith(b"\r"):
            del self._buffer[0]
        self._skipping = not self._buffer
        if self._buffer.startswith(b"\n"):
            del self._buffer[0]

    def skip_until_quiet(self, quiet_s: float) -> None:
        give_up = time.monotonic() + self._timeout_s
        with suppress(TimeoutError):
            while (now := time.monotonic()) < give_up:
                self._deadline = now + quiet_s
                self._fill()
        self._buffer.clear()

    def close(self) -> None:
        with self._lock:
            self._drop()

    def _begin(self, timeout_s: float) -> None:
        self._timeout_s, self._busy = timeout_s, True
        if self.connected and ((self._buffer and self._buffer.strip()) or self._spoilt()):
            self._drop()
        if not self.connected:
            self._connect()
            self.connected = True
            self.on_connect()
        self._buffer.clear()

    def _give_up(self, error: BaseException) -> NoReturn:
        self._drop()
        if isinstance(error, TimeoutError):
            raise LinkTimeout(str(error) or f"no answer within {self._timeout_s:g} s") from error
        if isinstance(error, OSError):
            raise LinkError(str(error)) from error
        raise error

    def _drop(self) -> None:
        self._buffer, self._skipping = bytearray(), False
        if self.connected:
            self.connected = False
            self._disconnect()

    def _fill(self) -> None:
        data = self._receive(self._deadline)
        self._buffer += data
        self._deadline += len(data) * _S_PER_BYTE
        if self._skipping:
            self.skip_line_end()

    def _spoilt(self) -> bool:
        """Whether the other end has hung up, or spoken unasked, since the last exchange."""
        return False

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def _send(self, data: bytes, timeout_s: float) -> None: ...

    @abstractmethod
    def _receive(self, deadline: float) -> bytes | memoryview:
        """At least one byte, or `TimeoutError` once `time.monotonic()` is past the deadline."""
