"""An AWG's outputs on one time grid, as the rest of a bench sees them."""

from functools import cached_property, lru_cache

import numpy as np

from ..physics.units import Array
from .ports import Signal

_IDLE_RATE_HZ = 60e9
_REST_S = 400e-9  # after a signal that plays once; longer than any path to the scope


def crossing(volts: Array, level_v: float, slope: str) -> float | None:
    """The fractional index at which a periodic signal first crosses a level."""
    above = volts > level_v
    found = (above != np.roll(above, 1)) & (above if slope == "POS" else ~above if slope == "NEG" else True)
    if not found.any():
        return None
    after = int(found.argmax())
    return after - float((volts[after] - level_v) / (volts[after] - volts[after - 1]))


class AwgOutputs:
    """A loop that is shorter than the longest is repeated to fill that one's period."""

    def __init__(self, signals: dict[int, Signal]) -> None:
        self._signals = signals
        self.once = any(signal.once for signal in signals.values())
        self.rate_hz = max((signal.rate_hz for signal in signals.values()), default=_IDLE_RATE_HZ)
        self._played = max((self._size(signal) for signal in signals.values()), default=2)
        self.samples = self._played + 2 * round(self.once * _REST_S * self.rate_hz / 2)
        self.edge_s = lru_cache(8)(self._edge_s)

    @cached_property
    def volts(self) -> dict[int, Array]:
        return {channel: self._on_grid(signal) for channel, signal in self._signals.items()}

    def within(self, time_s: Array) -> Array:
        """The times in one period that show what these times show."""
        return time_s.clip(-_REST_S / 4, self._played / self.rate_hz + _REST_S / 2) if self.once else time_s

    def _edge_s(self, channel: int, level_v: float, slope: str) -> float | None:
        index = crossing(self.volts[channel], level_v, slope) if channel in self.volts else None
        return None if index is None else index / self.rate_hz

    def _size(self, signal: Signal) -> int:
        return round(signal.volts.size * self.rate_hz / signal.rate_hz)

    def _on_grid(self, signal: Signal) -> Array:
        volts, size = signal.volts, self._size(signal)
        if size != volts.size:
            volts = np.fft.irfft(np.fft.rfft(volts), size) * size / volts.size
        if self.once:
            return np.pad(volts, (0, self.samples - size), constant_values=signal.idle_v)
        return volts if size == self.samples else np.resize(volts, self.samples)
