"""Keysight Infiniium S-Series oscilloscopes."""

import math

import numpy as np

from .clock import wait_until
from .data import Trace
from .errors import LinkTimeout
from .scpi import ScpiInstrument

# The codes that mean "clipped" differ between generations; all of them lie beyond this.
_CLIPPED_CODE = 31_700
_SCREEN_USED = 0.95  # so that the whole requested range stays below that code
_TRIGGER_TIMEOUT_S = 5.0


class Infiniium(ScpiInstrument):
    """Triggered captures of one 50 Ω channel at the top sample rate."""

    MODELS = ("DSOS", "MSOS")
    ERROR_QUERY = ":SYST:ERR? STR"
    _configured: tuple[object, ...] | None = None

    def configure(
        self,
        *,
        channel: int,
        range_v: tuple[float, float],
        window_s: tuple[float, float],
        trigger: str,
        trigger_level_v: float,
        averages: int = 1,
    ) -> None:
        """Set up captures from `window_s[0]` to `window_s[1]` after a rising edge on `trigger`."""
        wanted = (channel, range_v, window_s, trigger, trigger_level_v, averages)
        if wanted == self._configured:
            return
        if not all(map(math.isfinite, (*range_v, *window_s, trigger_level_v))):
            raise self._refuse("the range, window and trigger level must be finite")
        if range_v[0] >= range_v[1] or window_s[0] >= window_s[1] or averages < 1:
            raise self._refuse("the range and window must ascend, and averages must be at least 1")
        if channel not in range(1, 5) or trigger not in ("AUX", "CHAN1", "CHAN2", "CHAN3", "CHAN4"):
            raise self._refuse("the channel must be 1 to 4, and the trigger AUX or CHAN1 to CHAN4")
        self._configured = None
        self.query(":STOP;*OPC?")
        # A second channel of the same pair would halve the rate and the bandwidth.
        self.write(";".join(f":CHAN{n}:DISP {int(n == channel)}" for n in range(1, 5)))
        self.write(f":CHAN{channel}:INP DC50")
        span_v = (range_v[1] - range_v[0]) / _SCREEN_USED
        self.set_number(f":CHAN{channel}:RANG", span_v, tolerance=span_v / 100)
        self.set_number(f":CHAN{channel}:OFFS", sum(range_v) / 2, tolerance=span_v / 100)
        self.write(":ACQ:MODE RTIM;:ACQ:INT 0;:ACQ:BAND MAX;:ACQ:POIN AUTO;:ACQ:SRAT MAX;:TIM:REF LEFT")
        margin_s = 0.5e-9  # the record starts and ends on the sample grid
        self.write(f":TIM:RANG {window_s[1] - window_s[0] + 2 * margin_s:.9g}")
        self.write(f":TIM:POS {window_s[0] - margin_s:.12g}")
        self.write(f":TRIG:MODE EDGE;:TRIG:EDGE:SOUR {trigger};:TRIG:EDGE:SLOP POS;:TRIG:SWE TRIG")
        self.write(f":TRIG:LEV {trigger},{trigger_level_v:.9g}")
        self.write(f":WAV:SOUR CHAN{channel};:ACQ:AVER 0")
        if averages > 1:
            # Averaging needs :DIG, which locks the scope up if no trigger comes. Try one shot first.
            self._single()
            self.write(":ACQ:AVER 1")
            self.set_number(":ACQ:AVER:COUN", averages)
        self._averages, self._range_v, self._window_s = averages, range_v, window_s
        self._configured = wanted

    def capture(self) -> Trace:
        """A trace taken wholly after this call. A clipped one is an error."""
        if self._configured is None:
            raise self._refuse("call configure() before capture()")
        configured, self._configured = self._configured, None  # after any fault, set everything up again
        if self._averages == 1:
            self._single()
        else:
            try:
                self.write(":DIG", timeout_s=self.timeout_s + 0.1 * self._averages)  # its error check waits for it
            except LinkTimeout as timeout:
                raise self._fault("its trigger stopped; it will not answer until the trigger is back") from timeout
        shots, step_s, start_s, _, volts_per_code, origin_v, _, coupling = self.parse(
            ":WAV:PRE?", lambda reply: [float(reply.split(",")[field]) for field in range(3, 11)]
        )
        if coupling != 2:
            raise self._fault("the input is no longer at 50 ohms; an overload does that")
        if max(shots, 1) < self._averages:
            raise self._fault(f"it took {shots:g} of {self._averages} averages")
        if step_s <= 0 or volts_per_code <= 0:
            raise self._fault("nothing was acquired")
        with self._talking(":WAV:DATA?"):
            codes = np.frombuffer(self.query_block(":WAV:DATA?"), "<i2")
        if start_s > self._window_s[0] or start_s + step_s * (codes.size - 1) < self._window_s[1]:
            raise self._fault(f"its record of {codes.size} points does not cover the requested window")
        if codes.max() >= _CLIPPED_CODE or codes.min() <= -_CLIPPED_CODE:
            low, high = self._range_v
            raise self._fault(f"the signal is clipped: it leaves range_v, {low:g} to {high:g} V")
        self._configured = configured
        return Trace(codes * volts_per_code + origin_v, start_s, step_s)

    def _prepare(self) -> None:
        # Other programs leave all of these changed.
        self.write(":SYST:HEAD OFF;*CLS")
        self.write(":WAV:FORM WORD;:WAV:BYT LSBF;:WAV:STR 0;:WAV:SEGM:ALL 0;:WAV:VIEW ALL")

    def _single(self) -> None:
        self.query(":ADER?")  # latched: an old 1 would pass for this acquisition
        self.write(":SING")
        if not wait_until(self.clock, lambda: self.parse(":ADER?", int) == 1, _TRIGGER_TIMEOUT_S, 0.01):
            self.write(":STOP")
            raise self._fault(f"no trigger within {_TRIGGER_TIMEOUT_S:g} s; check the sync cable and level")
