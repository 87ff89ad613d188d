"""From waveforms to the bytes of a segment, with every rule checked before anything is sent."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ...physics.units import Array
from ..data import Waveform
from ..errors import LimitError

MARKER_CHANNEL = 3  # carries a marker in both models' marker modes
MARKER_VPP = 0.5
_MAX_REPEATED = 2**28
_CACHED = 2**15  # samples that are rounded at a time, so that no copy in floats is made of them all


@dataclass(frozen=True)
class Layout:
    """A DAC mode with its memory and rate, and all that follows from them."""

    mode: str
    settings: str  # they constrain each other, so they go in one message
    dac_rate_hz: float
    sample_rate_hz: float
    lengths: range
    data: tuple[int, ...]
    markers: tuple[int, ...] = ()
    extended: tuple[int, ...] = ()  # these share their segments
    copies: dict[int, int] = field(default_factory=dict)
    edge_gap: int = 1  # the fewest samples between two like edges of a marker

    def fit_length(self, samples: int) -> int:
        return self.check_length(max(self.lengths.start, -(-samples // self.lengths.step) * self.lengths.step))

    def check_length(self, samples: int, limit: float = math.inf) -> int:
        if samples > (limit := min(limit, self.lengths[-1])):
            raise LimitError(f"a waveform of {samples:,} samples is over the limit of {limit:,}")
        return samples


@dataclass(frozen=True)
class Segment:
    layout: Layout
    length: int
    codes: dict[int, Array]  # a row for each sample; channel 1's ends in the marker byte, in a marker mode
    levels: dict[int, tuple[float, float]]  # the amplitude and offset of each output
    sync: bool

    def digest(self) -> str:
        digest = hashlib.sha256(repr((sorted(self.codes), self.layout.settings, self.layout.dac_rate_hz)).encode())
        for channel in sorted(self.codes):
            digest.update(self.codes[channel].data)
        return digest.hexdigest()


def encode(
    layout: Layout, waveforms: Mapping[int, Waveform], markers: Mapping[int, Array], sync: bool, pad: str | None
) -> Segment:
    if not isinstance(waveforms, Mapping) or not all(isinstance(item, Waveform) for item in waveforms.values()):
        raise LimitError("waveforms are given by channel, as in {1: Waveform(samples, amplitude_vpp=0.5)}")
    if not waveforms or not set(waveforms) <= set(layout.data):
        raise LimitError(f"waveforms go on channels {layout.data} in this mode, not {tuple(waveforms)}")
    if not {*markers, *[MARKER_CHANNEL] * sync} <= set(layout.markers):
        raise LimitError(f"this mode has markers on channels {layout.markers or 'none'}; see configure(mode=)")
    if sync and MARKER_CHANNEL in markers:
        raise LimitError(f"sync takes channel {MARKER_CHANNEL}, so that cannot have a marker too")
    rows = {channel: _quantise(channel, item.samples) for channel, item in waveforms.items()}
    rows |= {channel: _bits(channel, bits) for channel, bits in markers.items()}
    rows = _pad(layout, rows, pad)
    length = next(iter(rows.values())).size
    if sync:
        rows[MARKER_CHANNEL] = np.repeat(np.array([1, 0], np.int8), [length // 2, length - length // 2])

    codes = {channel: rows[channel][:, None] for channel in waveforms}
    levels = {channel: (item.amplitude_vpp, item.offset_v) for channel, item in waveforms.items()}
    levels |= {copy: levels[source] for copy, source in layout.copies.items() if source in levels}
    if layout.markers:
        codes[1] = np.zeros((length, 2), np.int8)
        codes[1][:, 0] = rows.get(1, 0)
        for bit, channel in enumerate(layout.markers):
            if channel in rows:
                _check_edges(channel, rows[channel], layout.edge_gap)
                codes[1][:, 1] |= rows[channel] << bit
                levels[channel] = (MARKER_VPP, 0.0)
    return Segment(layout, length, codes, levels, sync)


def _quantise(channel: int, values: Array) -> Array:
    samples = np.asarray(values)
    if samples.dtype.kind not in "biuf" or samples.ndim != 1 or not samples.size:
        raise LimitError(f"channel {channel} needs one row of real samples, not {samples.dtype} of {samples.shape}")
    codes = np.empty(samples.size, np.int8)
    for start in range(0, samples.size, _CACHED):
        piece = samples[start : start + _CACHED]
        if not (piece.min() >= -1 and piece.max() <= 1):
            raise LimitError(f"samples on channel {channel} must be numbers from -1 to 1")
        np.rint(piece * 127.0, out=codes[start : start + _CACHED], casting="unsafe")
    return codes


def _bits(channel: int, values: Array) -> Array:
    bits = np.asarray(values)
    if bits.ndim != 1 or not np.all((bits == 0) | (bits == 1)):
        raise LimitError(f"the marker on channel {channel} needs one row of 0 and 1")
    return bits.astype(np.int8)


def _pad(layout: Layout, rows: dict[int, Array], pad: str | None) -> dict[int, Array]:
    sizes = {row.size for row in rows.values()}
    given = max(sizes)
    if pad == "zeros":
        return {channel: np.pad(row, (0, layout.fit_length(given) - row.size)) for channel, row in rows.items()}
    if pad == "repeat":
        cycle = math.lcm(layout.lengths.step, *sizes)
        length = layout.check_length(-(-layout.lengths.start // cycle) * cycle, max(given, _MAX_REPEATED))
        return {channel: np.tile(row, length // row.size) for channel, row in rows.items()}
    if pad is not None:
        raise LimitError(f"pad must be zeros or repeat, not {pad}")
    if sizes != {layout.fit_length(given)}:  # padding changes a loop's period, so it is never done unasked
        raise LimitError(
            f"every channel needs {layout.fit_length(given)} samples, not {', '.join(map(str, sorted(sizes)))}; "
            'pad="zeros" lengthens a pulse, and pad="repeat" keeps a period'
        )
    return rows


def _check_edges(channel: int, bits: Array, gap: int) -> None:
    edges = np.flatnonzero(bits != np.roll(bits, 1))
    if edges.size > 2 and ((np.roll(edges, -2) - edges) % bits.size).min() < gap:
        raise LimitError(f"two rising or two falling edges on channel {channel} must be {gap} samples apart or more")
