"""Twin of a four-channel M8195A with the sequencer option. It plays single segments, not sequences."""

from collections.abc import Callable
from typing import ClassVar

from ..ports import Signal, Surroundings
from ..scpi_syntax import ScpiError, flag, integer, one_of, within
from .awg import MAX_SAMPLES, AwgTwin


class M8195ATwin(AwgTwin):
    MODEL, OPTIONS, MAX_VPP, HIGHEST_V = "M8195A", "004,16G,SEQ", 1.0, 3.3
    MODES: ClassVar = {
        "SING": ((1,), ()),
        "DUAL": ((1, 4), ()),
        "FOUR": ((1, 2, 3, 4), ()),
        "MARK": ((1,), (3, 4)),
        "DCM": ((1, 2), (3, 4)),
        "DCD": ((1, 2), ()),
    }
    MODE_WORDS = (*AwgTwin.MODE_WORDS, "DCDuplicate")
    REFERENCES = (*AwgTwin.REFERENCES, "AXI")

    def __init__(self, surroundings: Surroundings, drive: Callable[[dict[int, Signal]], None]) -> None:
        super().__init__(surroundings, drive)
        self.setting("[:SOURce]:FREQuency:RASTer", "rate", 64e9, within(53.76e9, 65e9, "HZ"))
        self.setting(":TRACe#:MMODe", "source", "INT", one_of("INTernal", "EXTended"))
        self.on(":TRACe#:MMODe?", lambda n: self.values[f"source{n}"] if n in self._data() else "NONE")
        self.setting(":INSTrument:MEMory:EXTended:RDIVider", "divider", "DIV1", one_of("DIV1", "DIV2", "DIV4"))
        self.on(":TRACe#:FREE?", lambda _: f"{MAX_SAMPLES - self.used()},{self.used()},{MAX_SAMPLES - self.used()}")
        self.setting(":TRACe:SELect", "selected", 1, integer)
        self.on(":TRACe#:SELect", self._select)
        self.on(":TRACe#:SELect?", lambda _: self.values["selected"])
        self.setting(":TRACe#:ADVance", "advance", "AUTO", one_of("AUTO", "CONDitional", "REPeat", "SINGle"))
        self.setting(":TRACe#:COUNt", "loops", 1, lambda count: integer(count, 1, 2**32 - 1))
        self.setting("[:SOURce]:FUNCtion:MODE", "function", "ARB", one_of("ARBitrary", "STSequence", "STSCenario"))
        self.setting(":FORMat:BORDer", "byte_order", "NORM", one_of("NORMal", "SWAPped"))
        self.setting("[:SOURce]:ROSCillator:FREQuency", "clock_hz", 100e6, within(10e6, 17e9, "HZ"))
        self.setting("[:SOURce]:ROSCillator:RANGe", "clock_range", "RANG1", one_of("RANG1", "RANG2"))
        self.setting(":OUTPut:ROSCillator:SOURce", "clock_out", "INT", one_of("INTernal", "EXTernal", "SCLK1", "SCLK2"))
        self.setting(":OUTPut:ROSCillator:SCD", "clock_divider", 1, lambda divider: integer(divider, 1, 1024))
        self.setting(":INITiate:CONTinuous[:STATe]", "continuous", 1, flag)
        self.setting(":INITiate:GATE[:STATe]", "gated", 0, flag)
        arm = ":ARM[:SEQuence][:STARt][:LAYer]"
        self.setting(f"{arm}:TRIGger:SOURce", "trigger", "TRIG", one_of("TRIGger", "EVENt", "INTernal"))
        self.setting(f"{arm}:TRIGger:LEVel", "trigger_v", 0.25, within(-4, 4, "V"))
        self.setting(f"{arm}:TRIGger:SLOPe", "slope", "POS", one_of("POSitive", "NEGative", "EITHer"))
        self.setting(f"{arm}:TRIGger:OPERation", "operation", "ASYN", one_of("ASYNchronous", "SYNChronous"))
        self.setting(f"{arm}:SDELay#", "delay", 0, lambda samples: integer(samples, 0, 95))
        self.on(":TRIGger[:SEQuence][:STARt]:BEGin[:IMMediate]", self._trigger)
        self.on("*TRG", self._trigger)
        self.reset()

    def reset(self) -> None:
        super().reset()
        self.values["source1"] = "EXT"

    def extended(self) -> list[int]:
        return [n for n in self._data() if self.values[f"source{n}"] == "EXT"]

    def lengths(self, channel: int) -> range:
        if channel not in self.extended():
            return range(128, 2**20 // len(self._data()) + 1, 128)
        if len(self.extended()) > self._divider(channel):
            raise ScpiError(-221)
        step = 256 // self._divider(channel)
        return range(5 * step, 2**34 // self._divider(channel) + 1, step)

    def rate_hz(self, channel: int) -> float:
        return super().rate_hz(channel) / self._divider(channel)

    def outputs(self, once: bool = False) -> dict[int, Signal]:
        return super().outputs(once) if self.values["function"] == "ARB" else {}

    def _data(self) -> tuple[int, ...]:
        return self.MODES[self.values["mode"]][0]

    def _divider(self, channel: int) -> int:
        return int(self.values["divider"][3:]) if channel in self.extended() else 1

    def _select(self, channel: int, segment: str) -> None:
        if channel in self.extended():  # on an internal channel it does nothing
            self.store("selected", self._known(channel, segment) if self.memory[channel] else integer(segment, 1, 1))

    def _trigger(self) -> None:
        self.after_message()
        if self.values["running"] and not self.values["continuous"] and not self.values["gated"]:
            self._drive(self.outputs(once=True))
