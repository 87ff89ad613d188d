"""Twin of the EVS board: its real firmware, over DAC8564s with their data sheet's errors."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...firmware.evs import Board
from ...physics.units import Array
from ..ports import Session, StreamTwin, Surroundings
from ..settings import RadarTwinSettings
from .dac8564 import Dac8564Bus

_BYTE_S = 10 / 115_200
_REFERENCE_V = 2.5


class EvsTwin(StreamTwin, Session):
    def __init__(
        self,
        surroundings: Surroundings,
        settings: RadarTwinSettings,
        outputs: int,
        gain: float,
        apply: Callable[[Array], None],
    ) -> None:
        noise = surroundings.noise
        self._clock, self._apply, self.outputs = surroundings.clock, apply, outputs
        self._offset_v = gain * noise.spread("dac offset", settings.dac_offset_spread_v, outputs)
        self._nominal_v = gain * _REFERENCE_V / 65536
        self._volts_per_code = self._nominal_v * (1 + noise.spread("dac gain", settings.dac_gain_spread, outputs))
        self._inl_codes = noise.spread("dac inl", settings.dac_inl_lsb, (2, outputs))
        self._buses = [Dac8564Bus() for _ in range(0, outputs, 16)]
        self._codes = np.zeros(outputs, int)
        self._lock = threading.RLock()
        self._new_board = partial(Board, self._shift, [bus.sync for bus in self._buses], outputs, surroundings.serial)
        self._board = self._new_board()

    def open_session(self, framed: bool) -> Session:
        return self

    def feed(self, data: bytes) -> bytes:
        self._clock.sleep(len(data) * _BYTE_S)
        with self._lock:
            reply = self._board.feed(data)
            self._follow_dacs()
        self._clock.sleep(len(reply) * _BYTE_S)
        return reply

    def tick(self, elapsed_s: float) -> None:
        """Let time pass for the firmware's watchdog."""
        with self._lock:
            codes = self._board.codes
            self._board.tick(round(elapsed_s * 1e3))
            if self._board.codes is not codes:
                self._follow_dacs()

    def exact_and_stepped(self, asked_volts: Array) -> tuple[Array, Array]:
        """The outputs for these nominal voltages if codes could be fractions, and as they are."""
        codes = asked_volts / self._nominal_v
        return self._volts(codes), self._volts(np.rint(codes))

    def power_cycle(self) -> None:
        with self._lock:
            self._board = self._new_board()
            self._follow_dacs()

    def state(self) -> dict[str, Any]:
        return {name: getattr(self._board, name) for name in ("codes", "limit", "lease_ms", "tripped")}

    def restore(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self._board, name, value)
        self._board.update(self._board.codes)
        self._follow_dacs()

    def _shift(self, data: bytes) -> None:
        for bus in self._buses:
            bus.clock(int.from_bytes(data), 8 * len(data))

    def _follow_dacs(self) -> None:
        codes = np.concatenate([bus.outputs.ravel() for bus in self._buses])[: self.outputs]
        if (codes != self._codes).any():
            self._codes = codes
            self._apply(self._volts(codes))

    def _volts(self, codes: Array) -> Array:
        bow, wave = self._inl_codes
        linear = codes + bow * np.sin(np.pi * codes / 65536) + wave * np.sin(16 * np.pi * codes / 65536)
        return np.where(codes > 0, np.maximum(linear * self._volts_per_code + self._offset_v, 0), 0)
