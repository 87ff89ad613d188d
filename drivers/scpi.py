"""SCPI exchanges. Every write is checked against the error queue in the same round trip."""

import math
from collections.abc import Callable
from typing import TypeVar

from .clock import Clock
from .errors import LinkTimeout
from .instrument import Identity, Instrument
from .links import StreamLink, visa_link

T = TypeVar("T")


class ScpiInstrument(Instrument):
    MODELS: tuple[str, ...]
    ERROR_QUERY = ":SYST:ERR?"
    TERMINATOR = b"\n"
    timeout_s = 10.0

    def __init__(self, link: str | StreamLink, *, name: str | None = None, clock: Clock | None = None) -> None:
        self.link = visa_link(link) if isinstance(link, str) else link
        super().__init__(self.link.address, name, clock)
        self.link.on_connect = self._greet
        with self._opening():
            self._identify(self.parse("*IDN?", _identity), *self.MODELS)
            self._prepare()

    def write(self, message: str, block: bytes | None = None, timeout_s: float | None = None) -> None:
        """Send a message, with a binary block as its last argument, and raise if it is refused."""
        data = message.encode()
        if block is not None:
            count = str(len(block))
            data += f"#{len(count)}{count}".encode() + block
        # Two messages: after a command error, an instrument may drop the rest of the first.
        data += self.TERMINATOR + self.ERROR_QUERY.encode()
        if error := self._exchange(message, data, self._read_error, timeout_s):
            self._exchange("*CLS", b"*CLS;*OPC?", self._read_line)
            raise self._fault(f"{message} was refused: {error}")

    def query(self, message: str, timeout_s: float | None = None) -> str:
        return self._ask(message, self._read_line, timeout_s)

    def parse(self, message: str, convert: Callable[[str], T], timeout_s: float | None = None) -> T:
        return self._ask(message, lambda: convert(self._read_line()), timeout_s)

    def query_block(self, message: str) -> bytes:
        return self._ask(message, self._read_block)

    def set_number(self, header: str, value: float, tolerance: float = 0.0) -> float:
        """Set a value and read it back, because some instruments clamp without an error."""
        self.write(f"{header} {value:.12g}")
        actual = self.parse(f"{header}?", float)
        if not math.isclose(actual, value, rel_tol=1e-6, abs_tol=tolerance):
            raise self._fault(f"{header} was set to {value:g} but reads {actual:g}")
        return actual

    def close(self) -> None:
        self.link.close()

    def _greet(self) -> None:
        """Whatever must open each new connection."""

    def _prepare(self) -> None:
        self.write("*CLS")

    def _ask(self, message: str, read: Callable[[], T], timeout_s: float | None = None) -> T:
        try:
            return self._exchange(message, message.encode(), read, timeout_s)
        except LinkTimeout as timeout:
            # A query that fails sends nothing, and leaves its reason in the queue.
            try:
                error = self._exchange(message, self.ERROR_QUERY.encode(), self._read_error, 1.0)
            except LinkTimeout:
                raise timeout from None
            if error:
                raise self._fault(f"{message} was refused: {error}") from timeout
            raise

    def _exchange(self, label: str, data: bytes, read: Callable[[], T], timeout_s: float | None = None) -> T:
        with self._talking(label), self.link.exchange(timeout_s or self.timeout_s):
            self.link.write(data + self.TERMINATOR)
            return read()

    def _read_line(self) -> str:
        return self.link.read_until(b"\n").decode("latin-1").strip()

    def _read_error(self) -> str:
        reply = self._read_line()
        return reply if int(reply.split(",")[0]) else ""

    def _read_block(self) -> bytes:
        start = self.link.read(2)
        if start[:1] != b"#" or start[1:] == b"0":
            raise ValueError(f"a block with a length was expected, not {start!r}")
        data = self.link.read(int(self.link.read(int(start[1:]))))
        self.link.read_until(b"\n")
        return data


def _identity(reply: str) -> Identity:
    maker, model, serial, version = (field.strip() for field in reply.split(",")[:4])
    return Identity(maker, model, serial, version)
