"""What both AWGs do alike: load segments, start them, and switch their outputs."""

import math
import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from ...physics.units import Array
from ..clock import Clock
from ..data import Waveform
from ..errors import LightloopError, LimitError, SwitchedOff
from ..instrument import exclusive
from ..links import StreamLink
from ..scpi import ScpiInstrument
from .segment import MARKER_CHANNEL, Layout, Segment, encode

CHANNELS = (1, 2, 3, 4)
START_TIMEOUT_S = 90.0  # the maker allows this long after a change of rate
_CHUNK = 512_000  # samples in a block, as in the maker's tool; a multiple of twice every granularity
_OURS = "lightloop "
_RAISES_OUTPUT = re.compile(r"VOLT[^;?]*(;|$)|OUTP[A-Z]*\d?(:STAT[A-Z]*)?\s*(ON|1|$)(;|\s*$)", re.IGNORECASE)

_Levels = dict[int, tuple[float, float]]


class KeysightAwg(ScpiInstrument):
    """`max_vpp` limits each signal's amplitude plus twice its offset.

    Channels in `references` are exempt from it, and stay on in the safe state, because a laser is locked to them.
    """

    ADJUSTABLE = (*ScpiInstrument.ADJUSTABLE, "max_vpp")
    AMPLITUDE_VPP: tuple[float, float]
    WINDOW_V: tuple[float, float]
    OFF_GROUND_V = math.inf
    _live: tuple[str, _Levels] | None  # what `play` put on the outputs

    def __init__(
        self,
        link: str | StreamLink,
        *,
        max_vpp: float = math.inf,
        references: Collection[int] = (),
        name: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.max_vpp = max_vpp
        self.references = frozenset(references)
        self._chosen: Layout | None = None
        self._applied: Layout | None = None
        self._loaded: dict[int, tuple[_Levels, bool]] = {}  # by segment: its levels, and whether it has sync
        self._on: tuple[int, ...] = ()  # the outputs that this driver has turned on
        self._starts, self._watched = 0, False
        self._played: Segment | None = None  # what `restore` puts back
        super().__init__(link, name=name, clock=clock)

    @property
    def sample_rate_hz(self) -> float:
        return self._layout(False).sample_rate_hz

    @property
    def playing(self) -> bool:
        """Whether this driver has turned outputs on since it last turned them off."""
        return bool(self._on)

    @property
    def starts(self) -> int:
        """How often this driver has started it. Each start interrupts a laser's reference."""
        return self._starts

    def fit_length(self, samples: int) -> int:
        """The shortest length that it accepts with at least this many samples."""
        with self._named():
            return self._layout(False).fit_length(samples)

    def options(self) -> list[str]:
        return [option.strip(' "') for option in self.query("*OPT?").split(",")]

    def outputs_on(self) -> list[int]:
        return [channel for channel in CHANNELS if self._integer(f":OUTP{channel}?")]

    def segments(self, channel: int = 1) -> dict[int, int]:
        """The length of each segment in a channel's memory."""

        def pairs(reply: str) -> dict[int, int]:
            numbers = [int(number) for number in reply.split(",")]
            return {segment: length for segment, length in zip(numbers[::2], numbers[1::2], strict=True) if segment}

        return self.parse(f":TRAC{self._whole('the channel', channel, 1, 4)}:CAT?", pairs)

    @exclusive
    def play(
        self,
        waveforms: Mapping[int, Waveform],
        *,
        sync: bool = False,
        markers: Mapping[int, Array] | None = None,
        pad: str | None = None,
    ) -> bool:
        """Replace all segments by these waveforms, and start. With `sync`, channel 3 rises as each loop begins.

        Waveforms that are already playing are not sent again: an upload stops every channel, and that
        unlocks a laser that follows one of them. Returns whether anything had to be done.
        """
        return self._play(self._encode(waveforms, markers, sync, pad))

    @exclusive
    def load(
        self,
        waveforms: Mapping[int, Waveform],
        *,
        segment: int = 1,
        sync: bool = False,
        markers: Mapping[int, Array] | None = None,
        pad: str | None = None,
    ) -> int:
        """Stop, and store waveforms for `start`. Returns their length after padding."""
        encoded = self._encode(waveforms, markers, sync, pad)
        layout = encoded.layout
        if self._whole("the segment", segment, 1, 2**24) > 1:
            if layout.extended != layout.data:
                raise self._refuse("only extended memory holds more than segment 1")
            if "SEQ" not in self.options():
                raise self._refuse("it holds only segment 1, since it lacks the sequencer option, SEQ")
        self.stop()
        if layout != self._applied or not self._is_in(layout):
            self._apply(layout)
        self.delete(segment)
        self._upload(encoded, segment)
        self._loaded[segment] = (encoded.levels, sync)
        return encoded.length

    @exclusive
    def start(self, segment: int = 1) -> None:
        """Play a loaded segment, with its outputs on."""
        if segment not in self._loaded:
            raise self._refuse(f"segment {segment} has not been loaded; there are {sorted(self._loaded) or 'none'}")
        levels, sync = self._loaded[segment]
        self._check_levels(levels, sync)
        self.stop()
        if not (self._applied and self._is_in(self._applied) and segment in self.segments()):
            self._applied, self._loaded = None, {}
            raise self._fault(f"its mode, rate or memory has been changed since segment {segment} was loaded")
        self._run(segment)
        self._switch_on(levels)

    @exclusive
    def delete(self, segment: int) -> None:
        """Stop, and free a segment if it exists."""
        self._whole("the segment", segment, 1, 2**24)
        self.stop()
        self._loaded.pop(segment, None)
        for channel in _owners(self._applied or self._layout(False)):
            if segment in self.segments(channel):
                self._write(f":TRAC{channel}:DEL {segment}")

    @exclusive
    def rehearse(self, waveforms: Mapping[int, Waveform], *, sync: bool = False) -> str:
        """Upload, start and stop with the outputs off. If that would disturb anything, return the reason instead."""
        segment = self._encode(waveforms, None, sync, None, limited=False)
        if on := self.outputs_on():
            return f"output {on[0]} is on"
        first, *others = (self.segments(n) for n in self._data_channels(self.query(":INST:DACM?")))
        ours = list(first) == [1] and all(held == first for held in others) and self._label().startswith(_OURS)
        if (first or any(others)) and not ours:
            return "it holds waveforms from elsewhere"
        self._replace_all(segment, _OURS + "check")
        if self.segments() != {1: segment.length}:
            raise self._fault(f"a segment of {segment.length} samples was sent, and it holds {self.segments()}")
        self._run(1)
        self._set_levels(segment.levels)
        self._check_running()
        self._write(":ABOR")
        return ""

    @exclusive
    def mute(self) -> None:
        """Turn the signal outputs off."""
        self._played = None
        self._mute()

    @exclusive
    def stop(self) -> None:
        """Turn the signal outputs off and stop every channel, a laser's reference too."""
        self.mute()
        self._write(":ABOR")

    def make_safe(self) -> None:
        self.mute()

    @exclusive
    def hold(self) -> None:
        """Keep the outputs on after this program has gone, unless its `with` block ends in an error."""
        self._held = True

    @exclusive
    def confirm(self) -> None:
        if self._on and self._watched and not self._is_as_left():
            raise self._fault("it has been reset, and has lost its waveforms")

    @exclusive
    def restore(self) -> None:
        if self._on and self._watched:
            self._is_as_left()
        super().restore()
        if self._played:
            self._check_levels(self._played.levels, self._played.sync)
            self._play(self._played)

    @abstractmethod
    def _default_layout(self, markers: bool) -> Layout: ...

    @abstractmethod
    def _data_channels(self, mode: str) -> tuple[int, ...]: ...

    def _run_mode(self) -> str:
        return "continuous"

    def _select(self, segment: int) -> None:
        """Whatever must come just before a start."""

    def _check_status(self) -> None:
        """Raise for a fault that it reports."""

    def _is_running(self) -> bool:
        return self._run_mode() != "continuous" or bool(self._integer(":STAT:OPER:RUN:COND?"))

    def _check_running(self) -> None:
        self._check_status()
        if not self._is_running():
            raise self._fault("it did not start")

    def _forget(self) -> None:
        self._live = None

    def _layout(self, markers: bool) -> Layout:
        return self._chosen or self._default_layout(markers)

    def _configure(self, layout: Layout) -> None:
        self.stop()
        self._apply(layout)
        self._chosen = layout

    def _set_reference_source(self, source: str) -> None:
        if source != "INT" and not self._integer(f":ROSC:SOUR:CHEC? {source}"):
            raise self._fault("it sees no such reference clock; check the cable and the frequency")
        self._write(f":ROSC:SOUR {source}", timeout_s=START_TIMEOUT_S)
        if (actual := self.query(":ROSC:SOUR?")) != source:
            raise self._fault(f"the reference clock was set to {source} but reads {actual}")

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except LimitError as error:
            raise self._refuse(str(error)) from None

    def _encode(
        self,
        waveforms: Mapping[int, Waveform],
        markers: Mapping[int, Array] | None,
        sync: bool,
        pad: str | None,
        limited: bool = True,
    ) -> Segment:
        with self._named():
            segment = encode(self._layout(sync or bool(markers)), waveforms, markers or {}, sync, pad)
        if missing := self.references - set(waveforms):
            raise self._refuse(f"an upload replaces every channel, so the reference on {min(missing)} must be in it")
        if limited:
            self._check_levels(segment.levels, sync)
        return segment

    def _check_levels(self, levels: _Levels, sync: bool) -> None:
        (least, most), (low, high) = self.AMPLITUDE_VPP, self.WINDOW_V
        for channel, (vpp, offset_v) in levels.items():
            level = f"{vpp:g} Vpp{f' around {offset_v:g} V' * bool(offset_v)} on channel {channel}"
            if not least <= vpp <= most:
                raise self._refuse(f"{level} is outside {least:g} to {most:g} Vpp")
            if not low <= offset_v - vpp / 2 <= offset_v + vpp / 2 <= high:
                raise self._refuse(f"{level} leaves {low:g} to {high:g} V")
            if abs(offset_v) - vpp / 2 > self.OFF_GROUND_V:
                raise self._refuse(
                    f"{level} is over {self.OFF_GROUND_V:g} V from ground, to which the load is terminated"
                )
            exempt = channel in self.references or (sync and channel == MARKER_CHANNEL)
            if not (exempt or vpp + 2 * abs(offset_v) <= self.max_vpp):
                raise self._refuse(f"{level} is over max_vpp, {self.max_vpp:g}")

    def _play(self, segment: Segment) -> bool:
        label = (_OURS + self._run_mode()[0] + segment.digest())[:32]
        if self._live == (label, segment.levels) and self._still_on(segment.levels):
            return False
        self._mute()
        if not self._is_playing(segment, label):
            self._replace_all(segment, label)
            self._run(1)
        self._applied, self._loaded = segment.layout, {1: (segment.levels, segment.sync)}
        self._switch_on(segment.levels)
        self._live, self._played = (label, segment.levels), segment
        return True

    def _is_as_left(self) -> bool:
        """False after a reset. Outputs that are off with the waveforms still there were turned off on purpose."""
        self._check_status()
        if self._still_on(self._on):
            return True
        if self.segments():
            raise self._fault("something else has stopped it, or turned an output off", SwitchedOff)
        return False

    def _still_on(self, channels: Collection[int]) -> bool:
        return self._is_running() and all(self._integer(f":OUTP{n}?") for n in channels)

    def _mute(self) -> None:
        self._forget()
        self._on = ()
        if signals := [channel for channel in CHANNELS if channel not in self.references]:
            self._write(";".join(f":OUTP{channel} OFF" for channel in signals))

    def _vetted(self, message: str) -> str:
        if self.max_vpp != math.inf and _RAISES_OUTPUT.search(message):
            raise self._refuse(f"{message} would bypass max_vpp; set levels and outputs through play() or start()")
        if "?" not in message:  # the caller has taken charge of its state
            self._played, self._watched = None, False
        return super()._vetted(message)

    def _label(self) -> str:
        return self.query(":TRAC1:NAME? 1").strip('"')

    def _is_in(self, layout: Layout) -> bool:
        rate_hz = self.parse(":FREQ:RAST?", float)
        return self.query(":INST:DACM?") == layout.mode and math.isclose(rate_hz, layout.dac_rate_hz)

    def _is_playing(self, segment: Segment, label: str) -> bool:
        return (
            bool(self._integer(":STAT:OPER:RUN:COND?"))
            and self.segments() == {1: segment.length}
            and self._is_in(segment.layout)
            and self._label() == label
        )

    def _apply(self, layout: Layout) -> None:
        self._applied, self._loaded = None, {}
        self._write(layout.settings, timeout_s=START_TIMEOUT_S)
        if (mode := self.query(":INST:DACM?", START_TIMEOUT_S)) != layout.mode:
            raise self._fault(f"the DAC mode was set to {layout.mode} but reads {mode}")
        self._set(":FREQ:RAST", layout.dac_rate_hz)
        self._write(";".join(f":TRAC{channel}:DEL:ALL" for channel in _owners(layout)))
        self._applied = layout

    def _replace_all(self, segment: Segment, label: str) -> None:
        self._write(":ABOR")
        self._apply(segment.layout)
        self._upload(segment, 1)
        self._write(f':TRAC1:NAME 1,"{label}"')  # last, so that only a whole upload has it

    def _upload(self, segment: Segment, number: int) -> None:
        for channel in _owners(segment.layout):
            self._write(f":TRAC{channel}:DEF {number},{segment.length},0", timeout_s=START_TIMEOUT_S)
        for channel, codes in segment.codes.items():
            for offset in range(0, segment.length, _CHUNK):
                self._write(f":TRAC{channel}:DATA {number},{offset},", codes[offset : offset + _CHUNK].tobytes())
        self.query("*OPC?", START_TIMEOUT_S)

    def _run(self, segment: int) -> None:
        self._starts += 1
        self._select(segment)
        if self._applied and self._applied.markers:
            self._write(":TRAC1:MARK ON")
        # A start cannot be interrupted, so the outputs stay off until it is over.
        self._write(":INIT:IMM", timeout_s=START_TIMEOUT_S)
        self.query("*OPC?", START_TIMEOUT_S)

    def _set_levels(self, levels: _Levels) -> None:
        for channel, (vpp, offset_v) in levels.items():
            self._set(f":VOLT{channel}:OFFS", 0, tolerance=1e-3)  # the old offset may not admit the new amplitude
            self._set(f":VOLT{channel}", vpp, tolerance=1e-3)
            if offset_v:
                self._set(f":VOLT{channel}:OFFS", offset_v, tolerance=1e-3)

    def _switch_on(self, levels: _Levels) -> None:
        self._set_levels(levels)
        self._going_live(lambda: self)  # with no watchdog, it has to outlive its last reference
        try:
            self._write(";".join(f":OUTP{channel} ON" for channel in levels))
            self._check_running()
            if off := [channel for channel in levels if not self._integer(f":OUTP{channel}?")]:
                raise self._fault(f"output {off[0]} did not stay on; its protection may have tripped", SwitchedOff)
        except BaseException:
            with suppress(LightloopError):  # the first error is the one to tell, and the shutdown tries again
                self._mute()
            raise
        self._on, self._watched = tuple(levels), True


def _owners(layout: Layout) -> list[int]:
    """The channels to send a segment command to: on one extended channel it acts on them all."""
    return [channel for channel in layout.data if channel not in layout.extended[1:]]
