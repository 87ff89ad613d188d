"""Optical delay lines: the motorised MDL-002, and any line that a person turns."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ..physics.units import LIGHT_M_PER_S
from .clock import Clock, wait_until
from .errors import LightloopError
from .instrument import Identity, Instrument, exclusive
from .links import StreamLink, serial_link
from .prompt import ask_operator

MM_PER_PS = LIGHT_M_PER_S * 1e-9  # of air path
_SPEED_INDEX, _SPEED_PS_PER_S = 6, 32.0
_ARRIVED_PS = 0.02
_READABLE_PS = 1.0  # of a manual line's scale
_POSITION = re.compile(rb"ABS:\s*(-?[\d.]+)\s*")


class _DelayLine(Instrument):
    def __init__(
        self, address: str, travel_ps: float, name: str | None, clock: Clock | None, shared: bool = False
    ) -> None:
        super().__init__(address, name, clock, shared=shared)
        if not 0 < travel_ps < math.inf:
            raise self._refuse(f"travel_ps must be above 0, not {travel_ps}")
        self.travel_ps = travel_ps

    @exclusive
    def move_to(self, delay_ps: float) -> float:
        """Go to a position, and return the confirmed one when there."""
        if not 0 <= delay_ps <= self.travel_ps:
            raise self._refuse(f"{delay_ps:g} ps is outside its travel, 0 to {self.travel_ps:g} ps")
        return self._move(delay_ps)

    @exclusive
    def move_by(self, change_ps: float) -> float:
        return self.move_to(self.position_ps() + change_ps)

    @abstractmethod
    def position_ps(self) -> float: ...

    @abstractmethod
    def _move(self, delay_ps: float) -> float: ...


class ManualDelay(_DelayLine):
    """Asks at the terminal, or through `ask(delay_ps)`, which may return what the scale then reads, in ps."""

    def __init__(
        self, ask: Callable[[float], float | None] | None = None, *, travel_ps: float, name: str | None = None
    ) -> None:
        super().__init__("the operator", travel_ps, name, None)
        self.identity = Identity("", "manual delay line", "", "")
        self._ask = ask or self._prompt
        self._asked_ps = self._read_ps = math.nan

    def request(self, delay_ps: float) -> str:
        """What the operator is asked to do."""
        return f"Set {self.name} to {delay_ps:.1f} ps ({delay_ps * MM_PER_PS:.2f} mm of air path)."

    def position_ps(self) -> float:
        """Where the operator last left it."""
        if math.isnan(self._asked_ps):
            raise self._fault("its position is not known until a move has been confirmed")
        return self._read_ps

    def _move(self, delay_ps: float) -> float:
        delay_ps = min(round(delay_ps, 1), self.travel_ps)  # as fine as a scale can be read
        if delay_ps != self._asked_ps:
            self._asked_ps = math.nan
            read_ps = self._ask(delay_ps)
            self._read_ps = read_ps if isinstance(read_ps, float | int) and read_ps is not True else delay_ps
            if not abs(self._read_ps - delay_ps) <= _READABLE_PS:
                raise self._fault(f"it was to be set to {delay_ps:g} ps, and its scale reads {self._read_ps:.1f} ps")
            self._asked_ps = delay_ps
        return self._read_ps

    def _prompt(self, delay_ps: float) -> float:
        while answer := ask_operator(f"{self.request(delay_ps)} Type the mm that it reads, or just press Enter."):
            with suppress(ValueError):
                read_ps = float(answer.lower().removesuffix("mm").replace(",", ".")) / MM_PER_PS
                if abs(read_ps - delay_ps) <= _READABLE_PS:
                    return read_ps
        return delay_ps


class MDL002(_DelayLine):
    """Its frames end in `$`, and its replies have no terminator at all."""

    ADJUSTABLE = (*Instrument.ADJUSTABLE, "timeout_s")
    timeout_s = 2.0
    _stopping = False
    link_to = staticmethod(partial(serial_link, baud=9600))

    def __init__(
        self, link: str | StreamLink, *, travel_ps: float = 560.0, name: str | None = None, clock: Clock | None = None
    ) -> None:
        self.link = self.link_to(link) if isinstance(link, str) else link
        super().__init__(self.link.address, travel_ps, name, clock, self.link.shared)
        self._target_ps: float | None = None
        self.link.on_connect = self._greet
        with self._opening():
            self.identity = Identity("General Photonics", "MDL-002", self._describe(), "")

    def position_ps(self) -> float:
        with self._talking("_redabs_$"), self.link.exchange(self.timeout_s):
            self.link.write(b"_redabs_$")
            reply = self.link.read_until(b"PS").strip()
            if not (match := _POSITION.fullmatch(reply)):
                raise ValueError(repr(reply))
            return float(match[1])

    @exclusive
    def check_motor(self) -> float:
        """Command a move to where it is already, which tries that command and moves nothing."""
        position_ps = self.position_ps()
        if not -_ARRIVED_PS <= position_ps <= self.travel_ps + _ARRIVED_PS:
            raise self._fault(f"it is at {position_ps:g} ps, outside 0 to travel_ps, {self.travel_ps:g}")
        self._head_for(max(position_ps, 0.0), self.timeout_s)
        return position_ps

    @exclusive
    def confirm(self) -> None:
        if self._target_ps is not None and abs((position_ps := self.position_ps()) - self._target_ps) > _ARRIVED_PS:
            raise self._fault(f"it has gone from {self._target_ps:g} to {position_ps:g} ps; it homes when powered up")

    def restore(self) -> None:
        if self._target_ps is not None:
            self.move_to(self._target_ps)

    def close(self) -> None:
        self.link.close()
        super().close()

    def _greet(self) -> None:
        """Get in step. Replies carry no number, so ask for each of their two forms and skip what comes before it."""
        self._send_any_stop()  # first, since it may answer nothing else until it has arrived
        for _ in range(2):  # the first may only spoil a frame that another program left half sent
            self.link.write(b"_PSU_$")
            self._read_verdict(skipping=True)
        self._skip_to_position()
        self.link.skip_until_quiet(0.1)

    def _skip_to_position(self) -> str:
        self.link.write(b"_redabs_$")
        skipped = self.link.read_until(b"ABS:").decode("latin-1").strip()
        self.link.read_until(b"PS")
        return skipped

    def _describe(self) -> str:
        """The answer to `_IDN_$` has no known form or end, so a position query marks where it stops."""
        with self._talking("connecting"), self.link.exchange(self.timeout_s):
            self.link.write(b"_IDN_$")
            self.clock.sleep(0.1)
            text = self._skip_to_position()
        return "" if text == "NO" else text

    def _move(self, delay_ps: float) -> float:
        self._target_ps = delay_ps
        position_ps = self.position_ps()

        def arrived() -> bool:
            nonlocal position_ps
            position_ps = self.position_ps()
            return abs(position_ps - delay_ps) <= _ARRIVED_PS

        if abs(delay_ps - position_ps) > _ARRIVED_PS:
            allowed_s = 2 * abs(delay_ps - position_ps) / _SPEED_PS_PER_S + 5
            try:
                self._head_for(delay_ps, allowed_s)  # OK may come on acceptance or on arrival
                if not wait_until(self.clock, arrived, allowed_s, 0.1):
                    raise self._fault(f"it stopped at {position_ps:g} ps on its way to {delay_ps:g} ps")
            except BaseException:
                self._stop()
                raise
        return position_ps

    def _head_for(self, delay_ps: float, timeout_s: float) -> None:
        self._command(f"_SPD_{_SPEED_INDEX}$", self.timeout_s)
        self._command(f"_ABS_{delay_ps:.3f}$", timeout_s)

    def _stop(self) -> None:
        """Whether this is answered is not known."""
        self._stopping = True
        with suppress(LightloopError), self._talking("_STP_$"), self.link.exchange(self.timeout_s):
            self._send_any_stop()
            self._skip_to_position()

    def _send_any_stop(self) -> None:
        if self._stopping:
            self.link.write(b"_STP_$")
            self._stopping = False
            self.clock.sleep(0.1)

    def _command(self, frame: str, timeout_s: float) -> None:
        with self._talking(frame), self.link.exchange(timeout_s):
            self.link.write(frame.encode())
            if (reply := self._read_verdict(skipping=False)) != b"OK":
                raise self._fault(f"{frame} was answered with {reply.decode('latin-1')}")

    def _read_verdict(self, skipping: bool) -> bytes:
        reply = b""
        while len(reply) < 2 or (skipping and reply not in (b"OK", b"NO")):
            reply = (reply + self.link.read(1).strip())[-2:]
        return reply
