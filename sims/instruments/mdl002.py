"""Twin of a General Photonics MDL-002 motorised delay line."""

import re
from typing import Any

from ..ports import Session, StreamTwin, Surroundings

_SPEEDS_PS_PER_S = (0.01, 0.25, 1, 4, 8, 16, 32, 64, 128, 256)
_PS_PER_MM = 1 / 0.29979
_BYTE_S = 10 / 9600
_FRAME = re.compile(r"_([A-Z]+)_(\d+\.?\d*)?")


class MDL002Twin(StreamTwin, Session):
    """It says OK on accepting a move, not on arriving."""

    def __init__(self, surroundings: Surroundings, travel_ps: float) -> None:
        self._around, self._travel_ps = surroundings, travel_ps
        self._from_ps = self._to_ps = self._left_s = 0.0
        self._speed, self._unit = 6, "PS"
        self._pending, self._stuck = b"", False

    def position_ps(self) -> float:
        reach_ps = _SPEEDS_PS_PER_S[self._speed] * (self._around.clock.now() - self._left_s)
        return min(max(self._to_ps, self._from_ps - reach_ps), self._from_ps + reach_ps)

    def open_session(self, framed: bool) -> Session:
        return self

    def feed(self, data: bytes) -> bytes:
        *frames, self._pending = (self._pending + data).split(b"$")
        self._pending = self._pending[-100:]
        replies = "".join(self._answer(frame.decode("latin-1").strip().upper()) for frame in frames)
        self._around.clock.sleep((len(data) + len(replies)) * _BYTE_S)
        return replies.encode()

    def power_cycle(self) -> None:
        self._speed, self._unit, self._pending = 6, "PS", b""
        self._head_for(0.0)

    def stick(self, stuck: bool) -> None:
        """A stuck line takes commands, and stays where it is."""
        if stuck:
            self._head_for(self.position_ps())
        self._stuck = stuck

    def state(self) -> dict[str, Any]:
        return {"position_ps": self._to_ps}

    def restore(self, state: dict[str, Any]) -> None:
        self._from_ps = self._to_ps = state["position_ps"]

    def _head_for(self, target_ps: float) -> None:
        if not self._stuck:
            self._from_ps, self._to_ps, self._left_s = self.position_ps(), target_ps, self._around.clock.now()

    def _answer(self, frame: str) -> str:
        scale = 1 if self._unit == "PS" else _PS_PER_MM
        match parsed.groups() if (parsed := _FRAME.fullmatch(frame)) else None:
            case ("REDABS", None):
                return f"ABS:{self.position_ps() / scale:.3f}{self._unit}"
            case ("IDN", None):
                return self._around.serial
            case ("ABS", str(value)) if float(value) * scale <= self._travel_ps:
                self._head_for(float(value) * scale)
            case ("ORG", None):
                self._head_for(0.0)
            case ("STP", None):
                self._head_for(self.position_ps())
            case ("SPD", str(value)) if len(value) == 1:
                self._head_for(self._to_ps)
                self._speed = int(value)
            case ("PSU" | "MMU" as name, None):
                self._unit = name[:2]
            case _:
                return "NO"
        return "OK"
