"""Twin of a Yokogawa AQ6370D on its socket, with trace A only."""

import math
import re
from collections.abc import Callable

import numpy as np

from ...physics.units import Array
from ..ports import Light, Session, Surroundings
from ..scpi import ScpiSession, ScpiTwin
from ..scpi_syntax import Argument, ScpiError, block, choice, integer, number, short_form

_RESOLUTIONS_NM = np.array([0.02, 0.05, 0.1, 0.2, 0.5, 1, 2])
_AIR_INDEX = 1.000273


def _numbered(*words: str, first: int = 0) -> Callable[[Argument], int]:
    """Its keyword settings also take, and always answer, a number."""
    numbers = [str(first + index) for index in range(len(words))]
    known = [*map(short_form, words), *numbers]
    return lambda argument: first + known.index(choice(argument, *words, *numbers)) % len(words)


def _resolution_m(argument: Argument) -> float:
    return float(_RESOLUTIONS_NM[np.abs(_RESOLUTIONS_NM - number(argument) * 1e9).argmin()] * 1e-9)


class AQ6370Twin(ScpiTwin):
    TERMINATOR = b"\r\n"

    def __init__(self, surroundings: Surroundings, light: Light) -> None:
        super().__init__(surroundings, f"YOKOGAWA,AQ6370D,{surroundings.serial},02.08")
        self._light = light
        self.on(":SYSTem:ERRor[:NEXT]?", lambda: abs(self.next_error()))
        self.setting(":SENSe:WAVelength:CENTer", "centre", 1550e-9, lambda m: number(m, 600e-9, 1700e-9))
        self.setting(":SENSe:WAVelength:SPAN", "span", 100e-9, lambda m: number(m, 0, 1100e-9))
        self.setting(":SENSe:BANDwidth[:RESolution]", "resolution", 2e-9, _resolution_m)
        self.setting(":SENSe:SWEep:POINts", "points", 1001, lambda count: integer(count, 101, 50_001))
        self.setting(":SENSe:AVERage:COUNt", "averages", 1, lambda count: integer(count, 1, 999))
        sensitivities = _numbered("NHLD", "NAUT", "MID", "HIGH1", "HIGH2", "HIGH3", "NORMal")
        self.setting(":SENSe:SENSe", "sensitivity", 1, sensitivities)
        self.setting(":SENSe:CORRection:RVELocity:MEDium", "vacuum", 1, _numbered("AIR", "VACuum"))
        self.setting(":UNIT:X", "x_unit", 0, _numbered("WAVelength"))
        self.setting(":DISPlay:TRACe:Y1:SPACing", "linear", 0, _numbered("LOGarithmic", "LINear"))
        self.setting(":DISPlay:TRACe:Y1:UNIT", "y_unit", 0, _numbered("DBM"))
        self.setting(":INITiate:SMODe", "sweep", 1, _numbered("SINGle", first=1))
        self.setting(":TRACe:ACTive", "active", "TRA", lambda name: choice(name, "TRA"))
        self.setting(":TRACe:ATTRibute:TRA", "fixed", 0, _numbered("WRITe", "FIX"))
        self.on(":FORMat[:DATA]", self._set_format)
        self.on(":FORMat[:DATA]?", lambda: f"REAL,{self._bits}" if self._bits else "ASCII")
        self.on(":INITiate[:IMMediate]", self._start)
        self.on(":CLOSE", lambda: None)
        self.on(":ABORt", self._abort)
        self.on(":STATus:OPERation[:EVENt]?", self._read_finished)
        self.on(":TRACe[:DATA]:SNUMber?", lambda name: self._column(name, 0).size)
        self.on(":TRACe[:DATA]:X?", lambda name: self._encode(self._column(name, 0)))
        self.on(":TRACe[:DATA]:Y?", lambda name: self._encode(self._levels(self._column(name, 1))))
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._bits = self._finished = 0
        self._trace = self._coming = (np.empty(0), np.empty(0))
        self._ends_at = math.inf

    def clear_status(self) -> None:
        super().clear_status()
        self._read_finished()

    def connect(self) -> Session:
        return _Login(ScpiSession(self))

    def format(self, header: str, reply: object) -> bytes:
        return super().format(header, _real(reply) if isinstance(reply, float) else reply)

    def _set_format(self, kind: Argument, bits: Argument = "64") -> None:
        self._bits = int(choice(bits, "32", "64")) if choice(kind, "ASCii", "REAL") == "REAL" else 0

    def _start(self) -> None:
        values, now = self.values, self.clock.now()
        self._catch_up()
        metres = values["centre"] + values["span"] * np.linspace(-0.5, 0.5, values["points"])
        vacuum_nm = metres * 1e9 * (1 if values["vacuum"] else _AIR_INDEX)
        self._coming = (metres, self._light.spectrum_mw(now, vacuum_nm, values["resolution"] * 1e9))
        self._ends_at = now + self.latencies.aq6370_sweep_s * values["averages"]

    def _abort(self) -> None:
        self._catch_up()
        self._ends_at = math.inf

    def _catch_up(self) -> None:
        if self.clock.now() >= self._ends_at:
            self._ends_at, self._finished = math.inf, 1
            if not self.values["fixed"]:
                self._trace = self._coming

    def _read_finished(self) -> int:
        self._catch_up()
        finished, self._finished = self._finished, 0
        return finished

    def _column(self, name: Argument, index: int) -> Array:
        choice(name, "TRA")
        self._catch_up()
        return self._trace[index]

    def _levels(self, power_mw: Array) -> Array:
        return power_mw if self.values["linear"] else 10 * np.log10(np.maximum(power_mw, 1e-21))

    def _encode(self, column: Array) -> bytes:
        if not column.size:
            raise ScpiError(-221)
        if self._bits:
            return block(column.astype(f"<f{self._bits // 8}").tobytes())
        return ",".join(map(_real, column)).encode()


def _real(value: float) -> str:
    mantissa, exponent = f"{value:+.8E}".split("E")
    return f"{mantissa}E{int(exponent):+04d}"


class _Login:
    """The two lines that open a socket session. Any user is let in, as the twin has no accounts."""

    def __init__(self, session: ScpiSession) -> None:
        self._session = session
        self._answers = [b"AUTHENTICATE CRAM-MD5.\r\n", b"ready\r\n"]
        self._pending = b""

    def feed(self, data: bytes) -> bytes:
        replies = b""
        while self._answers:
            line, newline, data = (self._pending + data).partition(b"\n")
            self._pending = b"" if newline else line
            if not newline:
                return replies
            if len(self._answers) == 2 and not re.match(rb'open\s+"', line, re.IGNORECASE):
                raise ConnectionResetError("the instrument closed the connection")
            replies += self._answers.pop(0)
        return replies + self._session.feed(data)
