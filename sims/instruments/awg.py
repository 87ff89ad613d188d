"""Twins of the Keysight M8195A and M8194A, with one segment for each channel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...physics.units import Array
from ..ports import Signal, Surroundings
from ..scpi import ScpiTwin
from ..scpi_syntax import Argument, ScpiError, choice, flag, integer, number, text

_MODES = ("SINGle", "DUAL", "FOUR", "MARKer", "DCMarker")
_DATA = {"SING": (1,), "DUAL": (1, 4), "FOUR": (1, 2, 3, 4), "MARK": (1,), "DCM": (1, 2)}
_MARKERS = {"MARK": (3, 4), "DCM": (3, 4)}


class _AwgTwin(ScpiTwin):
    MODEL: str
    MAX_VPP: float
    DATA, MARKERS = _DATA, _MARKERS

    def __init__(self, surroundings: Surroundings, drive: Callable[[dict[int, Signal]], None]) -> None:
        super().__init__(surroundings, f"Keysight Technologies, {self.MODEL}, {surroundings.serial}, 4.0.0.0-2")
        self._drive = drive
        self.on("*OPT?", lambda: "004")
        self.on(":SYSTem:ERRor[:NEXT]?", self.next_error_text)
        self.setting(":INSTrument:DACMode", "mode", "SING", lambda word: self._layout(choice(word, *_MODES)))
        self.setting(":OUTPut#[:STATe]", "on", 0, flag)
        level = "[:SOURce]:VOLTage#[:LEVel][:IMMediate]"
        self.setting(level + "[:AMPLitude]", "vpp", 0.5, lambda volts: number(volts, 0.075, self.MAX_VPP))
        self.setting(level + ":OFFSet", "offset", 0.0, lambda volts: number(volts, -1.0, 2.5))
        self.setting(":TRACe#:MARKer[:STATe]", "markers", 0, flag)
        self.on(":TRACe#:DEFine", self._define)
        self.on(":TRACe#:DATA", self._write)
        self.on(":TRACe#:DELete", self._delete)
        self.on(":TRACe#:DELete:ALL", self._delete_all)
        self.on(":TRACe#:CATalog?", lambda n: f"1,{len(self._memory[n])}" if n in self._memory else "0,0")
        self.on(":TRACe#:NAME", self._name)
        self.on(":TRACe#:NAME?", lambda n, segment: f'"{self.values.get(self._name_key(n, segment), "")}"')
        self.on(":INITiate:IMMediate#", self._start)
        self.on(":ABORt#", lambda _: self.store("running", 0))
        self.on(":STATus:OPERation:RUN:CONDition?", self._running_bits)

    def reset(self) -> None:
        super().reset()
        self.values["running"] = 0
        self._memory: dict[int, Array] = {}  # by channel: a sample byte and a marker byte in each row
        self._changed = True

    def store(self, key: str, value: object) -> None:
        self._changed |= self.values.get(key) != value
        super().store(key, value)

    def after_message(self) -> None:
        if self._changed:
            self._changed = False
            self._drive(self._outputs())

    def state(self) -> dict[str, Any]:
        return {"values": self.values, "memory": {str(n): data for n, data in self._memory.items()}}

    def restore(self, state: dict[str, Any]) -> None:
        self.values |= state["values"]
        self._memory = {int(n): data for n, data in state["memory"].items()}
        self._drive(self._outputs())

    def _lengths(self, channel: int) -> range:
        """The segment lengths that a channel accepts."""
        raise NotImplementedError

    def _rate_hz(self, channel: int) -> float:
        return float(self.values["rate"])

    def _sharing(self, channel: int) -> list[int]:
        """The channels that a segment command on this one acts on."""
        return [channel]

    def _outputs(self) -> dict[int, Signal]:
        values, signals = self.values, {}
        for n in range(1, 5) if values["running"] else ():
            markers = self.MARKERS.get(values["mode"], ())
            if values[f"on{n}"] and n in self._memory and n in self.DATA[values["mode"]]:
                source, shape = n, self._memory[n][:, 0] / 127
            elif values[f"on{n}"] and n in markers and 1 in self._memory and values["markers1"]:
                source, shape = 1, 2.0 * (self._memory[1][:, 1] >> markers.index(n) & 1) - 1
            else:
                continue
            signals[n] = Signal(values[f"offset{n}"] + shape * values[f"vpp{n}"] / 2, self._rate_hz(source))
        return signals

    def _stopped(self) -> None:
        if self.values["running"]:
            raise ScpiError(-221)

    def _layout(self, value: str) -> str:
        self._stopped()
        return value

    def _segment(self, channel: int, segment: Argument) -> Array:
        if integer(segment) != 1 or channel not in self._memory:
            raise ScpiError(-222)
        return self._memory[channel]

    def _define(self, channel: int, segment: Argument, length: Argument, fill: Argument | None = None) -> None:
        self._stopped()
        if channel not in self.DATA[self.values["mode"]] or channel in self._memory:
            raise ScpiError(-221)
        if integer(segment) != 1 or integer(length) not in self._lengths(channel):
            raise ScpiError(-222)
        for n in self._sharing(channel):
            self._memory[n] = np.zeros((integer(length), 2), np.int8)
            self._memory[n][:, 0] = 85 if fill is None else integer(fill, -128, 127)  # undefined without it
            self.values.pop(f"name{n}", None)

    def _write(self, channel: int, segment: Argument, offset: Argument, *data: Argument) -> None:
        self._stopped()
        memory, first = self._segment(channel, segment), integer(offset)
        if len(data) == 1 and isinstance(data[0], bytes):
            codes = np.frombuffer(data[0], np.int8)
        else:
            codes = np.array([integer(code, -128, 127) for code in data], np.int8)
        width = 2 if channel == 1 and self.values["mode"] in self.MARKERS else 1
        if not codes.size or codes.size % width or first % self._lengths(channel).step:
            raise ScpiError(-222)
        if first + codes.size // width > len(memory):
            raise ScpiError(-223)
        memory[first : first + codes.size // width, :width] = codes.reshape(-1, width)
        self.clock.sleep(codes.size / self.latencies.awg_bytes_per_s)

    def _delete(self, channel: int, segment: Argument) -> None:
        self._segment(channel, segment)
        self._delete_all(channel)

    def _delete_all(self, channel: int) -> None:
        self._stopped()
        for n in self._sharing(channel):
            self._memory.pop(n, None)

    def _name_key(self, channel: int, segment: Argument) -> str:
        self._segment(channel, segment)
        return f"name{channel}"

    def _name(self, channel: int, segment: Argument, name: Argument) -> None:
        if len(label := text(name).strip('"')) > 32:
            raise ScpiError(-223)
        self.store(self._name_key(channel, segment), label)

    def _start(self, _: int) -> None:
        if not self.values["running"]:
            self.clock.sleep(self.latencies.awg_load_s)
            self.store("running", 1)

    def _running_bits(self) -> int:
        return sum(1 << (n - 1) for n in self._memory) if self.values["running"] else 0


class M8195ATwin(_AwgTwin):
    MODEL, MAX_VPP = "M8195A", 1.0

    def __init__(self, surroundings: Surroundings, drive: Callable[[dict[int, Signal]], None]) -> None:
        super().__init__(surroundings, drive)
        self.setting("[:SOURce]:FREQuency:RASTer", "rate", 64e9, lambda hz: number(hz, 53.76e9, 65e9))
        self.setting(":TRACe#:MMODe", "source", "INT", lambda w: self._layout(choice(w, "INTernal", "EXTended")))
        self.setting(
            ":INSTrument:MEMory:EXTended:RDIVider",
            "divider",
            "DIV1",
            lambda word: self._layout(choice(word, "DIV1", "DIV2", "DIV4")),
        )
        self.setting("[:SOURce]:FUNCtion:MODE", "function", "ARB", lambda word: choice(word, "ARBitrary"))
        self.setting(":INITiate:CONTinuous[:STATe]", "continuous", 1, flag)
        self.setting(":INITiate:GATE[:STATe]", "gated", 0, flag)
        self.setting(":TRACe#:SELect", "selected", 1, lambda segment: integer(segment, 1, 1))
        self.reset()

    def _divider(self, channel: int) -> int:
        return int(self.values["divider"][3:]) if self.values[f"source{channel}"] == "EXT" else 1

    def _lengths(self, channel: int) -> range:
        if self.values[f"source{channel}"] == "INT":
            return range(128, 262_144 + 1, 128)
        if len(self._sharing(channel)) > self._divider(channel):
            raise ScpiError(-221)
        step = 256 // self._divider(channel)
        return range(5 * step, 2**26 + 1, step)

    def _rate_hz(self, channel: int) -> float:
        return super()._rate_hz(channel) / self._divider(channel)

    def _sharing(self, channel: int) -> list[int]:
        extended = [n for n in self.DATA[self.values["mode"]] if self.values[f"source{n}"] == "EXT"]
        return extended if channel in extended else [channel]

    def _outputs(self) -> dict[int, Signal]:
        return super()._outputs() if self.values["continuous"] else {}  # nothing on these benches triggers it


class M8194ATwin(_AwgTwin):
    MODEL, MAX_VPP = "M8194A", 0.8
    DATA, MARKERS = _DATA | {"DUAL": (1, 2)}, _MARKERS | {"MARK": (2, 3)}
    _BANDS_HZ = {"LOW": (95.6e9, 100.2e9), "MED": (107.2e9, 112.2e9), "HIGH": (115.2e9, 120.2e9)}  # noqa: RUF012

    def __init__(self, surroundings: Surroundings, drive: Callable[[dict[int, Signal]], None]) -> None:
        super().__init__(surroundings, drive)
        self.setting("[:SOURce]:FREQuency:RANGe", "band", "LOW", lambda word: choice(word, "LOW", "MEDium", "HIGH"))
        self.setting(
            "[:SOURce]:FREQuency:RASTer", "rate", 96e9, lambda hz: number(hz, *self._BANDS_HZ[self.values["band"]])
        )
        self.reset()

    def _lengths(self, channel: int) -> range:
        return range(128, 524_288 + 1, 128)
