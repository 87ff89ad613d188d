"""What the twins of the Keysight AWGs share: segments, levels, and what reaches the outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...physics.signals import low_pass
from ...physics.units import Array
from ..ports import AWG_BANDWIDTH_HZ, Signal, Surroundings
from ..scpi import ScpiTwin
from ..scpi_syntax import Argument, ScpiError, block, choice, flag, integer, number, one_of, quoted, within

MAX_SAMPLES = 2**27  # in all; the twin's own limit


@dataclass
class Segment:
    rows: Array  # a sample byte and a marker byte in each
    name: str = ""
    written: int = 0  # where the last piece began


class AwgTwin(ScpiTwin):
    MODEL: str
    OPTIONS: str
    MAX_VPP: float
    HIGHEST_V: float
    MODES: ClassVar[dict[str, tuple[tuple[int, ...], tuple[int, ...]]]]  # the data and marker channels
    MODE_WORDS: tuple[str, ...] = ("SINGle", "DUAL", "FOUR", "MARKer", "DCMarker")
    REFERENCES: tuple[str, ...] = ("INTernal", "EXTernal")
    revision: int = 0
    external_clock_hz: float | None = None  # what is plugged into the reference input

    def __init__(self, surroundings: Surroundings, drive: Callable[[dict[int, Signal]], None]) -> None:
        super().__init__(surroundings, f"Keysight Technologies, {self.MODEL}, {surroundings.serial}, 4.0.0.0-2")
        self._drive = drive
        self.on("*OPT?", lambda: self.OPTIONS)
        self.on(":SYSTem:ERRor[:NEXT]?", self.next_error_text)
        self.on(":SYSTem:VERSion?", lambda: "1999.0")
        self.on(":SYSTem:HELP:HEADers?", lambda: block("\n".join(self.headers()).encode()))
        self.setting(":INSTrument:DACMode", "mode", "SING", one_of(*self.MODE_WORDS))
        self.setting("[:SOURce]:ROSCillator:SOURce", "clock", "INT", one_of(*self.REFERENCES))
        self.on("[:SOURce]:ROSCillator:SOURce:CHECk?", lambda word: int(self._sees(choice(word, *self.REFERENCES))))
        self.setting(":OUTPut#[:STATe]", "on", 0, flag)
        self.on(":INITiate#[:IMMediate#]", lambda *_: self._start())
        self.on(":ABORt#", lambda _: self.store("running", 0))
        self.on(":STATus:OPERation:RUN:CONDition?", self._running_bits)
        self.on(":STATus:QUEStionable:VOLTage:CONDition?", lambda: 0)
        self.on(":STATus:QUEStionable:FREQuency:CONDition?", lambda: int(not self._sees(self.values["clock"])))
        self.on(":CHARacteris#[:VALue]?", lambda _, *conditions: self._response())
        self._level_commands()
        self._segment_commands()

    def _level_commands(self) -> None:
        level, volts = "[:SOURce]:VOLTage#[:LEVel][:IMMediate]", within(-1.0, self.HIGHEST_V, "V")
        self.setting(level + "[:AMPLitude]", "vpp", 0.5, within(0.075, self.MAX_VPP, "V"))
        self.setting(level + ":OFFSet", "offset", 0.0, volts)
        self.setting(level + ":TERMination", "termination", 0.0, within(-1.5, 3.5, "V"))
        self.on(level + ":LOW?", lambda n: self._swing(n)[0])
        self.on(level + ":HIGH?", lambda n: self._swing(n)[1])
        self.on(level + ":LOW", lambda n, low: self._set_swing(n, volts(low), self._swing(n)[1]))
        self.on(level + ":HIGH", lambda n, high: self._set_swing(n, self._swing(n)[0], volts(high)))

    def _segment_commands(self) -> None:
        self.setting(":TRACe#:MARKer[:STATe]", "markers", 0, flag)
        self.on(":TRACe#:DEFine", self._define)
        self.on(":TRACe#:DEFine:NEW?", self._define_next)
        self.on(":TRACe#:DATA", self._write)
        self.on(":TRACe#:DATA?", lambda n, s, first, count: ",".join(map(str, self._read(n, s, first, count).tolist())))
        self.on(":TRACe#:DATA:BLOCk?", lambda n, s, first, count: block(self._read(n, s, first, count).tobytes()))
        self.on(":TRACe#:DELete", lambda n, segment: self._delete(n, [self._known(n, segment)]))
        self.on(":TRACe#:DELete:ALL", lambda n: self._delete(n, list(self.memory[n])))
        self.on(":TRACe#:CATalog?", self._catalogue)
        self.on(":TRACe#:NAME", self._name)
        self.on(":TRACe#:NAME?", lambda n, segment: '"{}"'.format(self._segment(n, segment).name.replace('"', '""')))

    def reset(self) -> None:
        super().reset()
        self.revision += 1
        self.values["running"] = 0
        self.memory: dict[int, dict[int, Segment]] = {n: {} for n in range(1, 5)}
        self._changed = True

    def store(self, key: str, value: Any) -> None:
        if (old := self.values.get(key)) == value:
            return
        if (layout := key.startswith(("mode", "source", "divider"))) or key in ("clock", "selected"):
            self.require_stopped()
        self.values[key] = value
        if key.startswith(("vpp", "offset", "termination")) and not self.levels_fit(int(key[-1])):
            self.values[key] = old
            raise ScpiError(-222)
        if layout:
            self.memory = {n: {} for n in self.memory}
        self._changed = True

    def run(self, header: str, arguments: list[Argument]) -> object:
        self.revision += not header.endswith("?") or "NEW" in header
        return super().run(header, arguments)

    def after_message(self) -> None:
        if self._changed:
            self._changed = False
            self._drive(self.outputs() if self.values.get("continuous", 1) else {})

    def state(self) -> dict[str, Any]:
        memory = [(n, id_, segment) for n, held in self.memory.items() for id_, segment in held.items()]
        return {"values": self.values, "segments": memory}

    def restore(self, state: dict[str, Any]) -> None:
        self.values |= state["values"]
        for n, id_, segment in state["segments"]:
            self.memory[n][id_] = Segment(**segment)
        self._changed = True
        self.after_message()

    def lengths(self, channel: int) -> range:
        """The segment lengths that a channel accepts."""
        raise NotImplementedError

    def rate_hz(self, channel: int) -> float:
        return float(self.values["rate"])

    def extended(self) -> list[int]:
        """The channels that share their segments, and can hold more than one."""
        return []

    def levels_fit(self, channel: int) -> bool:
        low, high = self._swing(channel)
        return low >= -1.0 and high <= self.HIGHEST_V

    def require_stopped(self) -> None:
        if self.values["running"]:
            raise ScpiError(-221)

    def outputs(self, once: bool = False) -> dict[int, Signal]:
        values, signals = self.values, {}
        data, markers = self.MODES[values["mode"]]
        for n in (n for n in range(1, 5) if values["running"] and values[f"on{n}"]):
            source = 1 if n in markers else n - 2 if values["mode"] == "DCD" and n > 2 else n
            if source not in data or not (segment := self._playing(source)):
                continue
            if n not in markers:
                shape, idle = segment.rows[:, 0] / 127, 0
            else:
                shape, idle = 2.0 * (segment.rows[:, 1] >> markers.index(n) & values["markers1"]) - 1, -1
            offset_v, peak_v = values[f"offset{n}"], values[f"vpp{n}"] / 2
            signals[n] = Signal(offset_v + peak_v * shape, self.rate_hz(source), once, offset_v + peak_v * idle)
        return signals

    def _response(self) -> str:
        hz = np.linspace(0, self.values["rate"] / 2, 101)
        triples = np.column_stack([hz, low_pass(hz, AWG_BANDWIDTH_HZ), 0 * hz])
        return ",".join(f"{value:.6E}" for value in triples.ravel())

    def _playing(self, channel: int) -> Segment | None:
        return self.memory[channel].get(self.values["selected"] if channel in self.extended() else 1)

    def _sees(self, source: str) -> bool:
        plugged_hz = self.external_clock_hz
        return source != "EXT" or bool(plugged_hz and abs(plugged_hz / self.values["clock_hz"] - 1) <= 0.01)

    def _swing(self, channel: int) -> tuple[float, float]:
        offset_v, vpp = self.values[f"offset{channel}"], self.values[f"vpp{channel}"]
        return offset_v - vpp / 2, offset_v + vpp / 2

    def _set_swing(self, channel: int, low_v: float, high_v: float) -> None:
        vpp = number(repr(high_v - low_v), 0.075, self.MAX_VPP)
        self.values |= {f"vpp{channel}": vpp, f"offset{channel}": (low_v + high_v) / 2}
        self._changed = True

    def _sharing(self, channel: int) -> list[int]:
        return self.extended() if channel in self.extended() else [channel]

    def _known(self, channel: int, segment: Argument) -> int:
        if integer(segment) not in self.memory[channel]:
            raise ScpiError(-222)
        return integer(segment)

    def _segment(self, channel: int, segment: Argument) -> Segment:
        return self.memory[channel][self._known(channel, segment)]

    def _width(self, channel: int) -> int:
        return 2 if channel == 1 and self.MODES[self.values["mode"]][1] else 1

    def _define(self, channel: int, segment: Argument, length: Argument, fill: Argument | None = None) -> None:
        self.require_stopped()
        id_ = integer(segment, 1, 2**24 if channel in self.extended() else 1)
        if channel not in self.MODES[self.values["mode"]][0] or id_ in self.memory[channel]:
            raise ScpiError(-221)
        if (samples := integer(length)) not in self.lengths(channel):
            raise ScpiError(-222)
        code = 85 if fill is None else integer(fill, -128, 127)  # undefined without it
        if self.used() + samples * len(self._sharing(channel)) > MAX_SAMPLES:
            raise ScpiError(-321)
        for n in self._sharing(channel):
            self.memory[n][id_] = Segment(np.zeros((samples, 2), np.int8))
            self.memory[n][id_].rows[:, 0] = code

    def used(self) -> int:
        return sum(len(segment.rows) for held in self.memory.values() for segment in held.values())

    def _define_next(self, channel: int, length: Argument, fill: Argument | None = None) -> int:
        self._define(channel, str(segment := max(self.memory[channel], default=0) + 1), length, fill)
        return segment

    def _write(self, channel: int, segment: Argument, offset: Argument, first: Argument, *more: Argument) -> None:
        self.require_stopped()
        held, start, width = self._segment(channel, segment), integer(offset), self._width(channel)
        if isinstance(first, bytes) and not more:
            codes = np.frombuffer(first, np.int8)
        else:
            codes = np.array([integer(code, -128, 127) for code in (first, *more)], np.int8)
        step = self.lengths(channel).step * (2 if channel in self.extended() else 1)
        if not codes.size or codes.size % width or start % step or 0 < start < held.written:
            raise ScpiError(-222)
        if start + codes.size // width > len(held.rows):
            raise ScpiError(-223)
        held.rows[start : start + codes.size // width, :width], held.written = codes.reshape(-1, width), start
        self.clock.sleep(codes.size / self.latencies.awg_bytes_per_s)

    def _read(self, channel: int, segment: Argument, offset: Argument, length: Argument) -> Array:
        self.require_stopped()
        rows = self._segment(channel, segment).rows
        first = integer(offset, 0, len(rows) - 1)
        return rows[first : first + integer(length, 1, len(rows) - first), : self._width(channel)].ravel()

    def _delete(self, channel: int, segments: list[int]) -> None:
        self.require_stopped()
        for n in self._sharing(channel):
            self.memory[n] = {id_: held for id_, held in self.memory[n].items() if id_ not in segments}

    def _catalogue(self, channel: int) -> str:
        return ",".join(f"{id_},{len(held.rows)}" for id_, held in sorted(self.memory[channel].items())) or "0,0"

    def _name(self, channel: int, segment: Argument, name: Argument) -> None:
        if len(quoted(name)) > 32:
            raise ScpiError(-223)
        self._segment(channel, segment).name = quoted(name)

    def _start(self) -> None:
        if not self._sees(self.values["clock"]):
            raise ScpiError(-221)
        if not self.values["running"]:
            self.clock.sleep(self.latencies.awg_load_s)
            self.store("running", 1)

    def _running_bits(self) -> int:
        return sum(1 << (n - 1) for n in self.memory if self._playing(n)) if self.values["running"] else 0
