"""Optical delay lines: the motorised MDL-002, and any line that a person turns."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable

from .clock import Clock, wait_until
from .instrument import Identity, Instrument
from .links import SerialLink, StreamLink

_SPEED_INDEX, _SPEED_PS_PER_S = 6, 32.0
_ARRIVED_PS = 0.02


class _DelayLine(Instrument, ABC):
    travel_ps: float

    def move_to(self, delay_ps: float) -> None:
        """Go to a position, and return when there."""
        if not 0 <= delay_ps <= self.travel_ps:
            raise self._refuse(f"{delay_ps:g} ps is outside its travel, 0 to {self.travel_ps:g} ps")
        self._move(delay_ps)

    @abstractmethod
    def _move(self, delay_ps: float) -> None: ...


class ManualDelay(_DelayLine):
    """`ask(delay_ps)` has the operator turn the knob, and returns on their word."""

    def __init__(self, ask: Callable[[float], None], *, travel_ps: float, name: str | None = None) -> None:
        super().__init__("the operator", name, None)
        self.identity = Identity("", "manual delay line", "", "")
        self.travel_ps = travel_ps
        self._ask = ask
        self._position_ps: float | None = None

    def _move(self, delay_ps: float) -> None:
        delay_ps = min(round(delay_ps, 1), self.travel_ps)  # as fine as a scale can be read
        if delay_ps != self._position_ps:
            self._position_ps = None
            self._ask(delay_ps)
            self._position_ps = delay_ps


class MDL002(_DelayLine):
    """Its frames end in `$`, and its replies have no terminator at all."""

    def __init__(
        self, link: str | StreamLink, *, travel_ps: float = 560.0, name: str | None = None, clock: Clock | None = None
    ) -> None:
        self.link = SerialLink(link, 9600) if isinstance(link, str) else link
        super().__init__(self.link.address, name, clock)
        self.travel_ps = travel_ps
        with self._opening():
            self._command("_PSU_$")
            self._command(f"_SPD_{_SPEED_INDEX}$")
            self.identity = Identity("General Photonics", "MDL-002", self._describe(), "")

    def position_ps(self) -> float:
        with self._talking("_REDABS_$"), self.link.exchange(2.0):
            self.link.write(b"_REDABS_$")
            reply = self.link.read_until(b"PS").decode("latin-1")
            if not (match := re.search(r"ABS:\s*(-?[\d.]+)\s*$", reply)):
                raise ValueError(repr(reply))
            return float(match[1])

    def close(self) -> None:
        self.link.close()

    def _describe(self) -> str:
        """The answer to `_IDN_$` has no known form or end, so a position query marks where it stops."""
        with self._talking("_IDN_$"), self.link.exchange(2.0):
            self.link.write(b"_IDN_$")
            self.clock.sleep(0.1)
            self.link.write(b"_REDABS_$")
            text = self.link.read_until(b"ABS:").decode("latin-1").strip()
            self.link.read_until(b"PS")
        return "" if text == "NO" else text

    def _move(self, delay_ps: float) -> None:
        distance_ps = abs(delay_ps - self.position_ps())
        if distance_ps <= _ARRIVED_PS:
            return
        allowed_s = 2 * distance_ps / _SPEED_PS_PER_S + 5
        self._command(f"_ABS_{delay_ps:.3f}$", allowed_s)  # OK may come on acceptance or on arrival
        if not wait_until(self.clock, lambda: abs(self.position_ps() - delay_ps) <= _ARRIVED_PS, allowed_s, 0.1):
            self._command("_STP_$")
            raise self._fault(f"it stopped at {self.position_ps():g} ps on its way to {delay_ps:g} ps")

    def _command(self, frame: str, timeout_s: float = 2.0) -> None:
        with self._talking(frame), self.link.exchange(timeout_s):
            self.link.write(frame.encode())
            reply = b""
            while len(reply) < 2:
                reply += self.link.read(1).strip()
            if reply != b"OK":
                raise self._fault(f"{frame} was answered with {reply.decode('latin-1')}")
