"""DAC8564s on one SPI bus, bit by bit."""

import numpy as np

from ...physics.units import Array

_WORD_BITS = 24
_POWERED_DOWN = -1


class Dac8564Bus:
    """Four chips with addresses 0 to 3, which share a SYNC line."""

    def __init__(self) -> None:
        self._buffers = [[0] * 4 for _ in range(4)]
        self._registers = [[0] * 4 for _ in range(4)]
        self._referenced = [True] * 4
        self._word = 0
        self._clocks = _WORD_BITS  # with SYNC high, clocks are ignored, as they are after a whole word

    @property
    def outputs(self) -> Array:
        """The code at each output, by chip and channel. One that is powered down, or has no reference, gives 0."""
        return np.asarray(np.maximum(self._registers, 0) * np.array(self._referenced)[:, None])

    def sync(self, level: int) -> None:
        """Low starts a word. High, before the word's last bit, discards it."""
        self._word, self._clocks = 0, _WORD_BITS if level else 0

    def clock(self, bits: int, count: int) -> None:
        """Falling clock edges, with the most significant of these bits on the data line first."""
        taken = min(count, _WORD_BITS - self._clocks)
        self._word = self._word << taken | bits >> (count - taken)
        self._clocks += taken
        if taken and self._clocks == _WORD_BITS:
            self._obey(self._word >> 16, self._word & 0xFFFF)

    def _obey(self, control: int, code: int) -> None:
        chip, load, channel = control >> 6, control >> 4 & 3, control >> 1 & 3
        if control & 8:  # this bit must be 0
            return
        if control & 1:
            if not code >> 14:
                self._referenced[chip] = code != 0x2000
                return
            code = _POWERED_DOWN
        if load == 3:
            if channel & 2:
                self._buffers = [[code] * 4 for _ in range(4)]
            self._registers = [buffers.copy() for buffers in self._buffers]
            return
        self._buffers[chip][channel] = code
        if load == 1:
            self._registers[chip][channel] = code
        elif load == 2:
            self._registers[chip] = self._buffers[chip].copy()
