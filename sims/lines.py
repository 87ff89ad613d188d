"""A line that can delay, lose, cut or garble replies, and go dead."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .ports import Line, Session


@dataclass(eq=False)
class Spoiler:
    kind: str
    left: float  # replies still to spoil


class FaultyLine(Line):
    """`catch_up` is called before anything passes, so that faults which are due begin."""

    def __init__(self, rng: np.random.Generator, catch_up: Callable[[], None]) -> None:
        self._rng, self._catch_up = rng, catch_up
        self.spoilers: list[Spoiler] = []
        self.outages = 0  # under way
        self.breaks = 0  # so far; each ends the connections that were open
        self._held = b""

    def carry(self, open_session: Callable[[], Session]) -> Session:
        self.check(None)
        return _Carried(self, open_session())

    def answer(self, respond: Callable[[], tuple[int, bytes]]) -> tuple[int, bytes]:
        self.check(None)
        status, body = respond()
        if (kind := self._next_fault()) in ("late", "lost"):  # its client will have left that connection
            raise TimeoutError
        return status, self._damage(kind, body) if body else body

    def check(self, breaks: int | None) -> None:
        self._catch_up()
        if self.outages or breaks not in (None, self.breaks):
            self._held = b""
            raise ConnectionResetError("the instrument closed the connection")

    def deliver(self, reply: bytes) -> bytes:
        """A late reply comes just ahead of the next one, on whichever connection that is."""
        if not reply:
            return reply
        kind, held, self._held = self._next_fault(), self._held, b""
        if kind == "late":
            self._held = reply
        return held + (b"" if kind in ("late", "lost") else self._damage(kind, reply))

    def _next_fault(self) -> str:
        for spoiler in self.spoilers:
            if spoiler.left > 0:
                spoiler.left -= 1
                return spoiler.kind
        return ""

    def _damage(self, kind: str, reply: bytes) -> bytes:
        """Either kind takes a tenth of the reply or more, and junk is at least 4 bytes."""
        if not kind:
            return reply
        size = int(self._rng.integers(math.ceil(len(reply) / 10), len(reply) + 1))
        if kind == "truncated":
            return reply[:-size]
        start = int(self._rng.integers(len(reply) - size + 1))
        return reply[:start] + self._rng.bytes(max(size, 4)) + reply[start + max(size, 4) :]


class _Carried(Session):
    def __init__(self, line: FaultyLine, session: Session) -> None:
        self._line, self._session, self._breaks = line, session, line.breaks

    def feed(self, data: bytes) -> bytes:
        self._line.check(self._breaks)
        reply = self._session.feed(data)
        self.waiting = self._session.waiting
        return self._line.deliver(reply)

    def device_clear(self) -> None:
        self._session.device_clear()
        self.waiting = False

    def close(self) -> None:
        self._session.close()
