"""Keysight M8195A and M8194A arbitrary waveform generators."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping

import numpy as np

from ..physics.units import Array
from .clock import Clock
from .data import Waveform
from .links import StreamLink
from .scpi import ScpiInstrument

MARKER_CHANNEL = 3
MARKER_VPP = 0.5
_CHANNELS = (1, 2, 3, 4)
_CHUNK = 512_000  # samples in a block, as in the maker's own tool
_START_TIMEOUT_S = 90.0  # the maker allows this long after a change of rate


class KeysightAwg(ScpiInstrument, ABC):
    """Plays waveforms in a loop.

    `max_vpp` limits the signal channels. Those in `references` are exempt from it, and stay on in the
    safe state, because a laser is locked to them.
    """

    AMPLITUDE_VPP: tuple[float, float]
    DAC_RATE_HZ: float
    GRANULARITY: int
    SAMPLES: tuple[int, int]
    sample_rate_hz: float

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
        self._live: tuple[str, dict[int, float]] | None = None
        super().__init__(link, name=name, clock=clock)

    @property
    def playing(self) -> bool:
        """Whether `play` has been called since the outputs were last turned off."""
        return self._live is not None

    def fit_length(self, samples: int) -> int:
        """The shortest waveform that the instrument accepts with at least this many samples."""
        length = max(self.SAMPLES[0], -(-samples // self.GRANULARITY) * self.GRANULARITY)
        if length > self.SAMPLES[1]:
            raise self._refuse(f"a waveform of {samples:,} samples is over the limit of {self.SAMPLES[1]:,}")
        return length

    def play(self, waveforms: Mapping[int, Waveform], *, sync: bool = False) -> bool:
        """Loop these waveforms, by channel. With `sync`, channel 3 rises at the start of each loop.

        Waveforms that are already playing are not sent again: an upload stops every channel, and that
        unlocks a laser that follows one of them. Returns whether anything had to be done.
        """
        codes = self._encode(waveforms, sync)
        levels = {channel: waveform.amplitude_vpp for channel, waveform in waveforms.items()}
        digest = hashlib.sha256(repr((sorted(codes), sync, self._mode(sync))).encode())
        for channel in sorted(codes):
            digest.update(codes[channel].tobytes())
        label = digest.hexdigest()[:32]
        if sync:
            levels[MARKER_CHANNEL] = MARKER_VPP
        if self._live == (label, levels):
            return False

        self.mute()
        if not self._is_playing(min(codes), label):
            self._upload(codes, sync, label)
            # A start cannot be interrupted, so the outputs stay off until it is over.
            self.write(":INIT:IMM", timeout_s=_START_TIMEOUT_S)
            self.query("*OPC?", _START_TIMEOUT_S)
        for channel, vpp in levels.items():
            self.write(f":VOLT{channel}:OFFS 0")
            self.set_number(f":VOLT{channel}", vpp, tolerance=1e-3)
        self.write(";".join(f":OUTP{channel} ON" for channel in levels))
        self._live = (label, levels)
        return True

    def mute(self) -> None:
        """Turn the signal outputs off."""
        self._live = None
        self.write(";".join(f":OUTP{channel} OFF" for channel in _CHANNELS if channel not in self.references))

    def make_safe(self) -> None:
        self.mute()

    @abstractmethod
    def _mode(self, sync: bool) -> str:
        """The settings that constrain each other, as one message."""

    @abstractmethod
    def _data_channels(self, sync: bool) -> tuple[int, ...]: ...

    @abstractmethod
    def _define(self, channels: Collection[int], length: int) -> None:
        """Replace all segments by an empty segment 1."""

    def _encode(self, waveforms: Mapping[int, Waveform], sync: bool) -> dict[int, Array]:
        allowed = self._data_channels(sync)
        if not waveforms or not set(waveforms) <= set(allowed):
            raise self._refuse(f"waveforms go on channels {allowed}, not {tuple(waveforms)}")
        length = len(next(iter(waveforms.values())).samples)
        codes = {}
        for channel, waveform in waveforms.items():
            samples, vpp = np.asarray(waveform.samples, float), waveform.amplitude_vpp
            low, high = self.AMPLITUDE_VPP
            if not low <= vpp <= high:
                raise self._refuse(f"{vpp:g} Vpp on channel {channel} is outside {low:g} to {high:g} Vpp")
            if vpp > self.max_vpp and channel not in self.references:
                raise self._refuse(f"{vpp:g} Vpp on channel {channel} is over max_vpp, {self.max_vpp:g}")
            if samples.shape != (self.fit_length(length),):
                raise self._refuse(f"every channel needs {self.fit_length(length)} samples, not {samples.shape}")
            if not np.all(np.abs(samples) <= 1):
                raise self._refuse(f"samples on channel {channel} must be numbers from -1 to 1")
            codes[channel] = np.rint(samples * 127).astype(np.int8)
        if sync:
            codes.setdefault(1, np.zeros(length, np.int8))  # channel 1's memory carries the markers
        return codes

    def _is_playing(self, channel: int, label: str) -> bool:
        if not self.parse(":STAT:OPER:RUN:COND?", int) >> (channel - 1) & 1:
            return False
        if self.parse(f":TRAC{channel}:CAT?", lambda reply: int(reply.split(",")[0])) != 1:
            return False
        if not math.isclose(self.parse(":FREQ:RAST?", float), self.DAC_RATE_HZ):
            return False
        return self.query(f":TRAC{channel}:NAME? 1").strip('"') == label

    def _upload(self, codes: Mapping[int, Array], sync: bool, label: str) -> None:
        length = len(next(iter(codes.values())))
        self.write(":ABOR")
        self.write(self._mode(sync), timeout_s=_START_TIMEOUT_S)
        self.set_number(":FREQ:RAST", self.DAC_RATE_HZ)
        self._define(self._data_channels(sync), length)
        for channel, samples in codes.items():
            if channel == 1 and len(self._data_channels(sync)) == 2:  # a marker byte follows each sample
                samples = np.column_stack([samples, sync & (np.arange(length) < length // 2)]).astype(np.int8)
            for offset in range(0, length, _CHUNK):
                self.write(f":TRAC{channel}:DATA 1,{offset},", samples[offset : offset + _CHUNK].tobytes())
        self.query("*OPC?", _START_TIMEOUT_S)
        if sync:
            self.write(":TRAC1:MARK ON")
        self.write(f':TRAC{min(codes)}:NAME 1,"{label}"')  # last, so that only a whole upload has it


class M8195A(KeysightAwg):
    """Channels 1 and 2 from extended memory, at half the DAC's rate."""

    MODELS = ("M8195A",)
    AMPLITUDE_VPP = (0.075, 1.0)
    DAC_RATE_HZ = 60e9
    GRANULARITY = 512  # with the minimum, meets the maker's stricter rule for the sequencer
    SAMPLES = (2560, 2**26)
    sample_rate_hz = 30e9

    def _mode(self, sync: bool) -> str:
        return (
            ":INST:DACM DCM;:TRAC1:MMOD EXT;:TRAC2:MMOD EXT;:INST:MEM:EXT:RDIV DIV2;"
            ":FUNC:MODE ARB;:INIT:GATE 0;:INIT:CONT 1"
        )

    def _data_channels(self, sync: bool) -> tuple[int, ...]:
        return (1, 2)

    def _define(self, channels: Collection[int], length: int) -> None:
        # Extended channels share their segments: once does both.
        self.write(f":TRAC1:DEL:ALL;:TRAC1:DEF 1,{length},0;:TRAC1:SEL 1")


class M8194A(KeysightAwg):
    """Four channels, or two with a marker."""

    MODELS = ("M8194A",)
    AMPLITUDE_VPP = (0.075, 0.8)
    DAC_RATE_HZ = 120e9
    GRANULARITY = 128
    SAMPLES = (128, 524_288)
    sample_rate_hz = 120e9

    def _mode(self, sync: bool) -> str:
        return f":INST:DACM {'DCM' if sync else 'FOUR'};:FREQ:RANG HIGH;:FREQ:RAST {self.DAC_RATE_HZ:.12g}"

    def _data_channels(self, sync: bool) -> tuple[int, ...]:
        return (1, 2) if sync else _CHANNELS

    def _define(self, channels: Collection[int], length: int) -> None:
        for channel in channels:
            self.write(f":TRAC{channel}:DEL:ALL;:TRAC{channel}:DEF 1,{length},0")
