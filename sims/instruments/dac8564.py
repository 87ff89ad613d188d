"""One SPI bus of DAC8564s, word by word."""

import numpy as np


class Dac8564Bus:
    """Four chips with addresses 0 to 3. A powered-down output is held at -1."""

    def __init__(self) -> None:
        self._buffers = np.zeros((4, 4), int)
        self.outputs = np.zeros((4, 4), int)

    def write(self, word: bytes) -> None:
        control, code = word[0], word[1] << 8 | word[2]
        chip, load, channel = control >> 6, control >> 4 & 3, control >> 1 & 3
        if control & 1:
            if not code >> 14:  # a reference command; the board uses the default
                return
            code = -1
        if load == 3:
            if channel & 2:
                self._buffers[:] = code
            self.outputs[:] = self._buffers
            return
        self._buffers[chip, channel] = code
        if load == 1:
            self.outputs[chip, channel] = code
        elif load == 2:
            self.outputs[chip] = self._buffers[chip]
