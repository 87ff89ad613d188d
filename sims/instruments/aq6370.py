"""Twin of a Yokogawa AQ6370D."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ...physics.units import LIGHT_M_PER_S, Array
from ..ports import Light, Session, Surroundings
from ..scpi import ScpiSession, ScpiTwin
from ..scpi_syntax import Argument, ScpiError, block, choice, flag, integer, number, one_of, short_form, text, within
from .aq6370_login import Doorway

_RESOLUTIONS_NM = np.array([0.02, 0.05, 0.1, 0.2, 0.5, 1, 2])
_AIR_INDEX = 1.000273
_TRACES = tuple(f"TR{letter}" for letter in "ABCDEFG")
_WRITE, _MAX, _MIN = 0, 2, 3  # what a sweep does to a trace
_REPEAT = 2
_SLOWNESS = (1, 1, 2, 5, 20, 75, 1)  # by sensitivity; the noise is the same at each, so none is faster than NORMAL
_EMPTY = (np.empty(0), np.empty(0))


def _numbered(*words: str, first: int = 0) -> Callable[[Argument], int]:
    """Its keyword settings also take, and always answer, a number."""
    numbers = [str(first + index) for index in range(len(words))]
    known = [*map(short_form, words), *numbers]
    return lambda argument: first + known.index(choice(argument, *words, *numbers)) % len(words)


def _resolution_m(argument: Argument) -> float:
    return float(_RESOLUTIONS_NM[np.abs(_RESOLUTIONS_NM - number(argument, 0, 1e-6, "M") * 1e9).argmin()] * 1e-9)


def _metres(argument: Argument, low: float, high: float) -> float:
    if text(argument).upper().endswith("HZ"):
        argument = repr(LIGHT_M_PER_S / number(argument, 1, math.inf, "HZ"))
    return number(argument, low, high, "M")


class AQ6370Twin(ScpiTwin):
    TERMINATOR = b"\r\n"
    QUEUE_DEPTH = 1
    ERROR_BIT = 0
    transports = ("socket", "vxi11")

    def __init__(self, surroundings: Surroundings, light: Light) -> None:
        super().__init__(surroundings, f"YOKOGAWA,AQ6370D,{surroundings.serial},02.08")
        self._light, self._old_commands = light, False
        self.doorway = Doorway(lambda: ScpiSession(self))
        self.on(":SYSTem:ERRor[:NEXT]?", lambda: abs(self.next_error()))
        self.on(":SYSTem:COMMunicate:CFORmat", self._set_command_set)
        self.on(":SYSTem:COMMunicate:CFORmat?", lambda: 1)
        self._axis_commands()
        self._sweep_commands()
        self._trace_commands()
        self.reset()

    def _axis_commands(self) -> None:
        self.setting(":SENSe:WAVelength:CENTer", "centre", 1550e-9, partial(_metres, low=600e-9, high=1700e-9))
        self.setting(":SENSe:WAVelength:SPAN", "span", 100e-9, within(0, 1100e-9, "M"))
        self.on(":SENSe:WAVelength:CENTer?", lambda: self._in_x_unit(self.values["centre"]))
        self.on(":SENSe:WAVelength:STARt", lambda m: self._set_ends(_metres(m, 50e-9, 1700e-9), None))
        self.on(":SENSe:WAVelength:STOP", lambda m: self._set_ends(None, _metres(m, 600e-9, 2250e-9)))
        self.on(":SENSe:WAVelength:STARt?", lambda: self._in_x_unit(self._ends()[0]))
        self.on(":SENSe:WAVelength:STOP?", lambda: self._in_x_unit(self._ends()[1]))
        for word in ("BANDwidth", "BWIDth"):
            self.setting(f":SENSe:{word}[:RESolution]", "resolution", 2e-9, _resolution_m)
        self.setting(":SENSe:SWEep:POINts:AUTO", "auto_points", 1, flag)
        self.on(":SENSe:SWEep:POINts", lambda count: self._set_points(integer(count, 101, 50_001)))
        self.on(":SENSe:SWEep:POINts?", self._points)
        self.on(":SENSe:SWEep:STEP", lambda m: self._set_points(round(self.values["span"] / _metres(m, 1e-12, 1)) + 1))
        self.on(":SENSe:SWEep:STEP?", lambda: self.values["span"] / (self._points() - 1))
        self.setting(":SENSe:CORRection:RVELocity:MEDium", "vacuum", 1, _numbered("AIR", "VACuum"))
        self.setting(":UNIT:X", "in_hertz", 0, _numbered("WAVelength", "FREQuency"))
        scale = ":DISPlay[:WINDow]:TRACe:Y1[:SCALe]"
        self.setting(f"{scale}:SPACing", "linear", 0, _numbered("LOGarithmic", "LINear"))
        self.setting(f"{scale}:UNIT", "y_unit", 0, _numbered("DBM", "W", "DBM/NM", "W/NM"))
        self.setting(f"{scale}:RLEVel", "top_dbm", -10.0, within(-90, 30, "DBM"))
        self.setting(f"{scale}:PDIVision", "db_per_division", 10.0, within(0.1, 10, "DB"))
        self.setting(f"{scale}:RPOSition", "top_division", 8, lambda division: integer(division, 0, 12))

    def _sweep_commands(self) -> None:
        sensitivities = _numbered("NHLD", "NAUT", "MID", "HIGH1", "HIGH2", "HIGH3", "NORMal")
        self.setting(":SENSe:SENSe", "sensitivity", 1, sensitivities)
        self.setting(":SENSe:AVERage:COUNt", "averages", 1, lambda count: integer(count, 1, 999))
        self.setting(":SENSe:SWEep:SPEed", "speed", 0, _numbered("1X", "2X"))
        self.setting(":SENSe:SWEep:TIME:INTerval", "interval_s", 0, lambda seconds: integer(seconds, 0, 99_999))
        self.setting(":CALibration:ZERO[:AUTO]", "zeroing", 1, _numbered("OFF", "ON", "ONCE"))
        self.setting(":INITiate:SMODe", "sweep", 1, _numbered("SINGle", "REPeat", "AUTO", "SEGMent", first=1))
        self.on(":INITiate[:IMMediate]", lambda: self._start(self.values["sweep"] == _REPEAT))
        self.on("*TRG", lambda: self._start(False))
        self.on(":ABORt", self._abort)
        self.on(":STATus:OPERation[:EVENt]?", self._read_finished)
        self.on(":STATus:OPERation:CONDition?", lambda: int(self._repeating or self._ends_at == math.inf))

    def _trace_commands(self) -> None:
        self.setting(":TRACe:ACTive", "active", "TRA", one_of(*_TRACES))
        attributes = _numbered("WRITe", "FIX", "MAX", "MIN", "RAVG", "CALC")
        for name in _TRACES:
            self.setting(f":TRACe:ATTRibute:{name}", name, int(name != "TRA"), attributes)
        self.on(":TRACe:ATTRibute", lambda word: self.store(self.values["active"], attributes(word)))
        self.on(":TRACe:ATTRibute?", lambda: self.values[self.values["active"]])
        self.on(":TRACe:COPY", lambda source, copy: self._traces.update({choice(copy, *_TRACES): self._trace(source)}))
        self.on(":TRACe:DELete", lambda name: self._traces.pop(choice(name, *_TRACES), None))
        self.on(":TRACe:DELete:ALL", lambda: self._traces.clear())
        self.on(":FORMat[:DATA]", self._set_format)
        self.on(":FORMat[:DATA]?", lambda: f"REAL,{self._bits}" if self._bits else "ASCII")
        self.on(":TRACe[:DATA]:SNUMber?", lambda name: self._trace(name)[0].size)
        self.on(":TRACe[:DATA]:X?", lambda name, *part: self._encode(self._trace(name)[0], *part))
        self.on(":TRACe[:DATA]:Y?", lambda name, *part: self._encode(self._levels(self._trace(name)[1]), *part))

    def reset(self) -> None:
        super().reset()
        self._bits = self._finished = 0
        self._traces: dict[str, tuple[Array, Array]] = {}
        self._coming, self._ends_at, self._repeating = _EMPTY, math.inf, False

    def clear_status(self) -> None:
        super().clear_status()
        self._read_finished()

    def open_session(self, framed: bool) -> Session:
        return super().open_session(framed) if framed else self.doorway.admit()

    def run(self, header: str, arguments: list[Argument]) -> object:
        self._catch_up()
        if not self._old_commands or header.startswith("*"):
            return super().run(header, arguments)
        if header != ":CFORM1":  # the twin knows no other command of the AQ6317's set
            raise ScpiError(-113)
        self._old_commands = False
        return None

    def format(self, header: str, reply: object) -> bytes:
        return super().format(header, _real(reply) if isinstance(reply, float) else reply)

    def _set_command_set(self, word: Argument) -> None:
        self._old_commands = not _numbered("AQ6317", "AQ6370")(text(word).upper().rstrip("CD"))

    def _in_x_unit(self, metres: float) -> float:
        return LIGHT_M_PER_S / metres if self.values["in_hertz"] else metres

    def _ends(self) -> tuple[float, float]:
        return self.values["centre"] - self.values["span"] / 2, self.values["centre"] + self.values["span"] / 2

    def _set_ends(self, start: float | None, stop: float | None) -> None:
        """One end pushes the other along."""
        low, high = self._ends()
        low, high = (start, max(start, high)) if start else (min(low, stop or high), stop or high)
        if not (600e-9 <= (low + high) / 2 <= 1700e-9 and high - low < 1100.001e-9):
            raise ScpiError(-222)
        self.values |= {"centre": (low + high) / 2, "span": high - low}

    def _set_points(self, count: int) -> None:
        self.values |= {"points": integer(str(count), 101, 50_001), "auto_points": 0}

    def _points(self) -> int:
        automatic = min(max(round(5 * self.values["span"] / self.values["resolution"]) + 1, 101), 50_001)
        return automatic if self.values["auto_points"] else int(self.values.get("points", automatic))

    def _set_format(self, kind: Argument, bits: Argument = "64") -> None:
        self._bits = int(choice(bits, "32", "64")) if choice(kind, "ASCii", "REAL") == "REAL" else 0

    def _start(self, repeating: bool) -> None:
        values, began_s = self.values, self.clock.now()
        metres = np.linspace(*self._ends(), self._points())
        vacuum_nm = metres * 1e9 * (1 if values["vacuum"] else _AIR_INDEX)
        each_s = self.latencies.aq6370_sweep_s * _SLOWNESS[values["sensitivity"]]
        times_s = began_s + each_s * np.arange(values["averages"])
        total_mw = sum(self._light.spectrum_mw(time_s, vacuum_nm, values["resolution"] * 1e9) for time_s in times_s)
        self._coming, self._repeating = (metres, np.asarray(total_mw / times_s.size)), repeating
        self._ends_at = began_s + each_s * times_s.size

    def _abort(self) -> None:
        self._ends_at, self._repeating = math.inf, False

    def _catch_up(self) -> None:
        if self.clock.now() < self._ends_at:
            return
        self._ends_at, self._finished = math.inf, 1
        metres, power_mw = self._coming
        for name in (name for name in _TRACES if self.values[name] in (_WRITE, _MAX, _MIN)):
            old_m, old_mw = self._traces.get(name, _EMPTY)
            held = self.values[name] != _WRITE and np.array_equal(old_m, metres)
            hold = np.maximum if self.values[name] == _MAX else np.minimum
            self._traces[name] = (metres, hold(old_mw, power_mw) if held else power_mw)
        if self._repeating:
            self._start(True)

    def _read_finished(self) -> int:
        finished, self._finished = self._finished, 0
        return finished

    def _trace(self, name: Argument) -> tuple[Array, Array]:
        return self._traces.get(choice(name, *_TRACES), _EMPTY)

    def _levels(self, power_mw: Array) -> Array:
        power_mw = power_mw / (self.values["resolution"] * 1e9 if self.values["y_unit"] >= 2 else 1)
        linear = self.values["linear"] or self.values["y_unit"] % 2
        return power_mw if linear else 10 * np.log10(np.maximum(power_mw, 1e-21))

    def _encode(self, column: Array, *part: Argument) -> bytes:
        if len(part) not in (0, 2):
            raise ScpiError(-109 if len(part) == 1 else -108)
        if not column.size:
            raise ScpiError(-221)
        if part:
            first = integer(part[0], 1, column.size)
            column = column[first - 1 : integer(part[1], first, column.size)]
        if self._bits:
            return block(column.astype(f"<f{self._bits // 8}").tobytes())
        return ",".join(map(_real, column.tolist())).encode()


def _real(value: float) -> str:
    mantissa, exponent = f"{value:+.8E}".split("E")
    return f"{mantissa}E{int(exponent):+04d}"
