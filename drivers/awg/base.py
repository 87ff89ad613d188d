"""What both AWGs do alike with their memory: load segments, and start them."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType

from ...physics.units import Array
from ..data import Waveform
from ..errors import LimitError, SwitchedOff
from ..instrument import exclusive
from .outputs import KeysightOutputs, Levels
from .segment import Layout, Segment, encode

START_TIMEOUT_S = 90.0  # the maker allows this long after a change of rate
_CHUNK = 512_000  # samples in a block, as in the maker's tool; a multiple of twice every granularity
_OURS = "lightloop "


class KeysightAwg(KeysightOutputs):
    _chosen: Layout | None = None
    _applied: Layout | None = None
    _loaded: Mapping[int, tuple[Levels, bool]] = MappingProxyType({})  # by segment: its levels, and whether it has sync
    _starts = 0

    @property
    def sample_rate_hz(self) -> float:
        return self._layout(False).sample_rate_hz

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
        self._loaded = {**self._loaded, segment: (encoded.levels, sync)}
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
        self._loaded = {number: held for number, held in self._loaded.items() if number != segment}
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
    def stop(self) -> None:
        """Turn the signal outputs off and stop every channel, a laser's reference too."""
        self.mute()
        self._write(":ABOR")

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

    def _select(self, segment: int) -> None:
        """Whatever must come just before a start."""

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


def _owners(layout: Layout) -> list[int]:
    """The channels to send a segment command to: on one extended channel it acts on them all."""
    return [channel for channel in layout.data if channel not in layout.extended[1:]]
