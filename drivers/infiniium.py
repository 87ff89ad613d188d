"""Keysight Infiniium S-Series oscilloscopes."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..physics.units import Array
from .clock import wait_until
from .data import Segments, Trace
from .errors import ClippedError, InstrumentError, LinkTimeout
from .instrument import exclusive
from .scpi import ScpiInstrument

Span = tuple[float, float]
Fire = Callable[[], object] | None

# The codes that mean "clipped" differ between generations; all of them lie beyond this.
_CLIPPED_CODE = 31_700
_SCREEN_USED = 0.95  # so that the whole requested range stays below that code
_WIDEST_V, _NARROWEST_V = (-3.8, 3.8), 0.008
_MAX_POINTS = 400_000_000  # in a channel, so that they fit in one block
_READ_TWICE_POINTS = 20_000  # under a millisecond on the wire
_TRIGGERS = {name: name for name in ("AUX", "CHAN1", "CHAN2", "CHAN3", "CHAN4")}
_NO_TRIGGER = "no trigger within {:g} s; check the sync cable and level"


@dataclass(frozen=True)
class _Setup:
    ranges_v: dict[int, Span]
    window_s: Span
    trigger: str | None
    level_v: float
    slope: str
    averages: int
    rate_hz: float | None


class Infiniium(ScpiInstrument):
    """Captures at 50 Ω. Each is taken wholly after its call, and a clipped one is an error.

    With `fire`, a capture arms the scope, calls that once to set the source off, and waits for the trigger.
    """

    MODELS = ("DSOS", "MSOS")
    ERROR_QUERY = ":SYST:ERR? STR"
    _setup: _Setup | None = None
    _faulted = False
    _segments = 0  # as last set; 0 is real time

    @exclusive
    def configure(
        self,
        *,
        channel: int | Sequence[int],
        range_v: Span | Mapping[int, Span] = _WIDEST_V,
        window_s: Span,
        trigger: str | None,
        trigger_level_v: float = 0.0,
        slope: str = "rising",
        averages: int = 1,
        sample_rate_hz: float | None = None,
    ) -> None:
        """Set up captures from `window_s[0]` to `window_s[1]` after an edge on `trigger`, or at once with None."""
        channels = [self._whole("a channel", n, 1, 4) for n in np.ravel(channel).tolist()]
        ranges_v = range_v if isinstance(range_v, Mapping) else dict.fromkeys(channels, range_v)
        if not channels or set(ranges_v) != set(channels):
            raise self._refuse(f"there must be a channel, and a range for each; not {channels} and {list(ranges_v)}")
        if not (math.isfinite(trigger_level_v) and (sample_rate_hz is None or 0 < sample_rate_hz < math.inf)):
            raise self._refuse("the trigger level must be finite, and the sample rate finite and above 0")
        setup = _Setup(
            {n: self._span("range_v", ranges_v[n]) for n in channels},
            self._span("window_s", window_s),
            None if trigger is None else self._choose("the trigger", trigger, _TRIGGERS),
            trigger_level_v,
            self._choose("the slope", slope, {"rising": "POS", "falling": "NEG", "either": "EITH"}),
            self._whole("averages", averages, 1, 65_534),
            sample_rate_hz,
        )
        self._check_size(setup, 1)
        if setup != self._setup or not self._trusted:
            self._apply(setup)

    @exclusive
    def capture(self, *, fire: Fire = None, timeout_s: float = 5.0) -> Trace:
        """The trace of the one configured channel."""
        if len(self._configured().ranges_v) > 1:
            raise self._refuse("several channels are configured, so use capture_channels()")
        (trace,) = self.capture_channels(fire=fire, timeout_s=timeout_s).values()
        return trace

    @exclusive
    def capture_channels(self, *, fire: Fire = None, timeout_s: float = 5.0) -> dict[int, Trace]:
        """Each configured channel's trace of one acquisition."""
        self._acquire(0, fire, timeout_s)
        return {channel: self._download(channel) for channel in self._configured().ranges_v}

    @exclusive
    def capture_segments(self, count: int, *, fire: Fire = None, timeout_s: float = 5.0) -> dict[int, Segments]:
        """The next `count` triggers, in one download for each channel."""
        setup = self._configured()
        if setup.averages > 1:
            raise self._refuse("segments cannot be averaged; configure averages=1, and take their mean")
        self._check_size(setup, self._whole("the number of segments", count, 2, 2**20))
        self._acquire(count, fire, timeout_s)
        traces = {channel: self._download(channel) for channel in setup.ranges_v}
        start_s, triggered_s = (self._segment_times(kind) for kind in ("RELX", "TTAG"))
        return {n: Segments(t.volts.reshape(count, -1), start_s, t.step_s, triggered_s) for n, t in traces.items()}

    @exclusive
    def autoscale(self, *, fire: Fire = None, timeout_s: float = 5.0) -> dict[int, Span]:
        """Fit each channel's range to its signal, and return the ranges. The scope's own would move the trigger."""
        setup = self._configured()
        ranges_v = dict.fromkeys(setup.ranges_v, _WIDEST_V)
        for _ in range(4):
            self._apply(replace(setup, ranges_v=ranges_v, averages=1))  # an average would hide the peaks
            try:
                traces = self.capture_channels(fire=fire, timeout_s=timeout_s)
            except InstrumentError:
                self._setup, self._trusted, self._faulted = setup, False, True
                raise
            before, ranges_v = ranges_v, {n: _fit(setup, n, trace.volts) for n, trace in traces.items()}
            if all(np.ptp(ranges_v[n]) > np.ptp(before[n]) / 2 for n in ranges_v):
                break
        self._apply(replace(setup, ranges_v=ranges_v))
        return ranges_v

    @exclusive
    def set_reference_clock(self, source: str) -> None:
        """Use the `internal` clock, or lock to an `external` 10 MHz at the rear."""
        self._set(":TIM:REFC", self._choose("the source", source, {"internal": 0, "external": 1}))

    def restore(self) -> None:
        self._faulted = True

    def _forget(self) -> None:
        self._trusted = False

    def _configured(self) -> _Setup:
        if self._setup is None:
            raise self._refuse("call configure() before a capture")
        return self._setup

    def _span(self, what: str, pair: Span) -> Span:
        if np.shape(pair) != (2,) or not -math.inf < pair[0] < pair[1] < math.inf:
            raise self._refuse(f"{what} must be two finite, ascending numbers, not {pair}")
        return float(pair[0]), float(pair[1])

    def _check_size(self, setup: _Setup, segments: int) -> None:
        if (points := np.ptp(setup.window_s) * (setup.rate_hz or 20e9) * segments) > _MAX_POINTS:
            raise self._refuse(f"{points:,.0f} points are over the limit of {_MAX_POINTS:,}; lower sample_rate_hz")

    def _apply(self, setup: _Setup) -> None:
        self._setup = None
        self._finish(":SYST:HEAD OFF;:STOP;*CLS")  # its queue also collects errors from the front panel
        # A second channel of the same pair would halve the rate and the bandwidth.
        self._write(";".join(f":CHAN{n}:DISP {int(n in setup.ranges_v)}" for n in range(1, 5)))
        for channel, (low_v, high_v) in setup.ranges_v.items():
            span_v = (high_v - low_v) / _SCREEN_USED
            self._write(f":CHAN{channel}:INP DC50")
            self._set(f":CHAN{channel}:RANG", span_v, tolerance=span_v / 100)
            self._set(f":CHAN{channel}:OFFS", (low_v + high_v) / 2, tolerance=span_v / 100)
        self._write(":ACQ:MODE RTIM;:ACQ:AVER 0;:ACQ:INT 0;:ACQ:BAND MAX;:ACQ:POIN AUTO;:TIM:REF LEFT")
        self._segments = 0
        margin_s = max(0.5e-9, 4 / (setup.rate_hz or math.inf))  # the record starts and ends on the sample grid
        span_s = setup.window_s[1] - setup.window_s[0] + 2 * margin_s
        self._set(":TIM:RANG", span_s, tolerance=span_s / 100)
        self._set(":TIM:POS", setup.window_s[0] - margin_s, tolerance=max(margin_s / 2, span_s / 1000))
        if setup.rate_hz:  # last, since the other settings can change it
            self._set(":ACQ:SRAT", setup.rate_hz)
        else:
            self._write(":ACQ:SRAT MAX")
        self._set_trigger(setup)
        if setup.averages > 1:
            self._write(":ACQ:AVER 1")
            self._set(":ACQ:AVER:COUN", setup.averages)
        self._setup, self._trusted, self._faulted = setup, True, False

    def _set_trigger(self, setup: _Setup) -> None:
        self._write(_trigger_mode(setup))
        if setup.trigger is None:
            return
        level_step_v = 0.02
        if setup.trigger != "AUX":
            if (channel := int(setup.trigger[-1])) not in setup.ranges_v:
                self._write(f":CHAN{channel}:INP DC50;:CHAN{channel}:RANG 8;:CHAN{channel}:OFFS 0")
            level_step_v = float(np.ptp(setup.ranges_v.get(channel, _WIDEST_V))) / 200
        self._set(":TRIG:LEV", setup.level_v, tolerance=level_step_v, of=setup.trigger)

    def _acquire(self, segments: int, fire: Fire, timeout_s: float) -> None:
        setup = self._configured()
        if not 0 < timeout_s < math.inf:
            raise self._refuse(f"timeout_s must be finite and above 0, not {timeout_s}")
        if fire and setup.trigger is None:
            raise self._refuse("fire needs a trigger, or the scope would not wait for it")
        if self._faulted:  # after any fault, set everything up again
            self._apply(setup)
        self._faulted = True
        # *CLS clears the latched flags, whose old 1 would pass for this acquisition. The front panel stays live,
        # and an automatic sweep would give data with no trigger, so that is set each time.
        self._finish(":STOP;*CLS" + f";{_trigger_mode(setup)}" * self._trusted)
        if segments != self._segments:
            self._write(f":ACQ:MODE {'SEGM' if segments else 'RTIM'}")
            if segments:
                self._set(":ACQ:SEGM:COUN", segments)
            self._segments = segments
        try:
            self._take(setup.averages, fire, timeout_s + 0.01 * (setup.averages - 1))
        except BaseException:
            with suppress(InstrumentError):
                self._write(":STOP")  # on a new connection, whose device clear ends a :DIG
            raise
        self._faulted = False

    def _take(self, averages: int, fire: Fire, timeout_s: float) -> None:
        # :SING does not average, and :DIG holds the scope until it triggers or gets a device clear.
        if averages > 1 and self.link.framed and not fire:
            try:
                self._finish(":DIG", timeout_s)
            except LinkTimeout as timeout:
                raise self._fault(_NO_TRIGGER.format(timeout_s)) from timeout
            return
        if averages > 1:  # the count is that of the selected waveform, and clearing it takes a while
            self._finish(f":WAV:SOUR CHAN{min(self._configured().ranges_v)};:CDIS")
        self._write(":RUN" if averages > 1 else ":SING")
        if fire:
            if not wait_until(self.clock, lambda: self._integer(":AER?") == 1, timeout_s, 0.005):
                raise self._fault(f"it did not arm within {timeout_s:g} s")
            fire()
        progress = ":WAV:COUN?" if averages > 1 else ":ADER?"
        if not wait_until(self.clock, lambda: self._integer(progress) >= averages, timeout_s, 0.01):
            raise self._fault(_NO_TRIGGER.format(timeout_s))
        if averages > 1:
            self._finish(":STOP")

    def _download(self, channel: int) -> Trace:
        setup, segments, faulted = self._configured(), self._segments, self._faulted
        self._faulted = True
        # Other programs leave all of these changed, and the origin moves with each acquisition.
        form = f":WAV:SOUR CHAN{channel};FORM WORD;BYT LSBF;STR 0;VIEW ALL;SEGM:ALL {int(segments > 0)}"
        points, shots, step_s, start_s, _, volts_per_code, origin_v, _, coupling = self.parse(
            f"{form};:WAV:PRE?", _preamble
        )
        if step_s <= 0 or volts_per_code <= 0:
            raise self._fault(f"nothing was acquired on channel {channel}")
        if coupling != 2 and self.query(f":CHAN{channel}:INP?") != "DC50":  # the guides differ on that field
            raise self._fault(f"channel {channel} is no longer at 50 ohms; an overload or a reset does that")
        if max(shots, 1) < setup.averages:
            raise self._fault(f"it took {shots:g} of {setup.averages} averages")
        with self._talking(":WAV:DATA?"):
            codes = np.frombuffer(self.query_block(":WAV:DATA?"), "<i2")
        # Samples have no form to check, unlike other replies. A long trace is left to the clipping check.
        if codes.size <= _READ_TWICE_POINTS and self.query_block(":WAV:DATA?") != codes.tobytes():
            raise self._fault("two readings of one trace differ")
        each, extra = divmod(codes.size, segments or 1)
        if extra or not each or points not in (each, codes.size):  # the guides leave open which it counts
            raise self._fault(f"it announced {points:g} points and sent {codes.size}")
        if start_s > setup.window_s[0] or start_s + step_s * (each - 1) < setup.window_s[1]:
            raise self._fault(f"its record of {each} points does not cover window_s; shorten that, or lower the rate")
        if codes.max() >= _CLIPPED_CODE or codes.min() <= -_CLIPPED_CODE:
            low, high = setup.ranges_v[channel]
            message = f"the signal on channel {channel} is clipped: it leaves range_v, {low:g} to {high:g} V"
            raise self._fault(message, ClippedError)
        self._faulted = faulted
        volts = codes * volts_per_code
        volts += origin_v
        return Trace(volts, start_s, step_s)

    def _segment_times(self, kind: str) -> Array:
        times_s = self.parse(f":WAV:FORM ASC;SEGM:XLIS? {kind}", lambda s: np.array(s.strip(",").split(","), float))
        if times_s.size != self._segments:
            raise self._fault(f"it took {times_s.size} of {self._segments} segments")
        return times_s


def _trigger_mode(setup: _Setup) -> str:
    if setup.trigger is None:
        return ":TRIG:MODE EDGE;:TRIG:SWE AUTO"
    return f":TRIG:MODE EDGE;:TRIG:EDGE:SOUR {setup.trigger};:TRIG:EDGE:SLOP {setup.slope};:TRIG:SWE TRIG"


def _preamble(reply: str) -> list[float]:
    fields = reply.split(",")
    if len(fields) not in (24, 25) or fields[0].strip("+") != "2":
        raise ValueError(f"a preamble of {len(fields)} fields, in format {fields[0][:10]}")
    return [float(field) for field in fields[2:11]]


def _fit(setup: _Setup, channel: int, volts: Array) -> Span:
    """The signal and any trigger level on it, with room for later peaks."""
    marks = [float(volts.min()), float(volts.max()), *[setup.level_v] * (setup.trigger == f"CHAN{channel}")]
    middle = (max(marks) + min(marks)) / 2
    half = max(0.75 * (max(marks) - min(marks)), _NARROWEST_V / 2, abs(middle) / 2)  # a fine scale has little offset
    return max(middle - half, _WIDEST_V[0]), min(middle + half, _WIDEST_V[1])
