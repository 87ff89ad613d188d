"""Twin of a four-channel M8194A."""

from collections.abc import Callable
from typing import Any, ClassVar

from ..ports import Signal, Surroundings
from ..scpi_syntax import flag, number, one_of, within
from .awg import AwgTwin

_BANDS_HZ = {"LOW": (95.6e9, 100.2e9), "MED": (107.2e9, 112.2e9), "HIGH": (115.2e9, 120.2e9)}


class M8194ATwin(AwgTwin):
    MODEL, OPTIONS, MAX_VPP, HIGHEST_V = "M8194A", "004", 0.8, 2.5
    MODES: ClassVar = {
        "SING": ((1,), ()),
        "DUAL": ((1, 2), ()),
        "FOUR": ((1, 2, 3, 4), ()),
        "MARK": ((1,), (2, 3)),
        "DCM": ((1, 2), (3, 4)),
    }

    def __init__(self, surroundings: Surroundings, drive: Callable[[dict[int, Signal]], None]) -> None:
        super().__init__(surroundings, drive)
        self.setting("[:SOURce]:FREQuency:RANGe", "band", "LOW", one_of("LOW", "MEDium", "HIGH"))
        self.setting("[:SOURce]:FREQuency:RASTer", "rate", 96e9, lambda hz: number(hz, *self._band(), "HZ"))
        self.setting("[:SOURce]:ROSCillator:EXTernal:FREQuency", "clock_hz", 250e6, within(200e6, 300e6, "HZ"))
        self.setting(":OUTPut:ROSCillator[:STATe]", "clock_out", 0, flag)
        self.on(":INITiate:ASYNchronous", self._start)
        self.reset()

    def store(self, key: str, value: Any) -> None:
        super().store(key, value)
        if key == "band":  # the rate follows into the new band
            super().store("rate", min(max(self.values["rate"], self._band()[0]), self._band()[1]))

    def lengths(self, channel: int) -> range:
        return range(128, 524_288 + 1, 128)

    def levels_fit(self, channel: int) -> bool:
        low, high = self._swing(channel)
        return super().levels_fit(channel) and low - 0.4 <= self.values[f"termination{channel}"] <= high + 0.4

    def _band(self) -> tuple[float, float]:
        return _BANDS_HZ[self.values["band"]]
