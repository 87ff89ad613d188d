"""One convolution as passes of the chip: its kernels cut to size, and a positive and a negative run of each piece."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..physics.units import Array
from .conv_stack import ConvLayer
from .feeds import Feed
from .taps import Taps

_NOISE, _ROUNDING = 0.004, 0.005  # what each may add, as a share of the layer's RMS output
_MOST_AVERAGES, _MOST_COPIES = 4096, 4
_QUICK_AVERAGES = 64  # fewer would save little of a capture's time
Piece = tuple[slice, Array]  # what to add to these columns of `blank`


class Passes:
    """`tiles` is (channel groups, tap groups, outputs, banks, channels).

    The most delayed bank sees the earliest sample, so the taps are reversed.
    """

    def __init__(self, layer: ConvLayer, feed: Feed, banks: int) -> None:
        self._layer, self._feed = layer, feed
        (outputs, channels, taps), width = layer.weight.shape, feed.scales.shape[1]
        padded = np.pad(layer.weight, [(0, 0), (0, -channels % width), (0, -taps % banks)])
        tiles = padded.reshape(outputs, -1, width, padded.shape[2] // banks, banks).transpose(1, 3, 0, 4, 2)
        self.tiles = tiles[..., ::-1, :] * feed.scales[:, None, None, None]
        each = np.arange(layer.output_samples(feed.samples - 2 * layer.padding)) * layer.stride
        self._starts = (np.arange(feed.count)[:, None] * feed.samples + each).ravel()  # of every window in the stream

    @property
    def count(self) -> int:
        """For each input, without the empty ones."""
        return int(self.tiles.any(axis=(3, 4)).sum())

    @property
    def usual_weight(self) -> float:
        """Half the mean weight of a ring's fellows in these passes: a gain measurement counts each pair twice."""
        kernels = self.tiles.reshape(-1, self.tiles.shape[-2] * self.tiles.shape[-1])
        kernels = kernels / np.maximum(np.abs(kernels).max(axis=1, keepdims=True), 1e-300)
        runs = np.maximum(np.concatenate([kernels, -kernels]), 0)
        fellows = (runs.sum(axis=1, keepdims=True) - runs) / max(runs.shape[1] - 1, 1)
        return float(np.average(fellows, weights=runs)) / 2 if runs.any() else 0.0

    def copies(self, output_rms: float) -> int:
        """How often to play each input, so that the AWG's rounding averages down far enough."""
        power = np.einsum("gpobc,g->", self.tiles**2, np.mean(self._feed.factors**2, axis=1)) / self.tiles.shape[2]
        needed = power * self._feed.rounding**2 / max((_ROUNDING * output_rms) ** 2, 1e-300)
        return int(np.clip(np.ceil(needed), 1, _MOST_COPIES))

    def plan_averages(self, taps: Taps, output_rms: float) -> int:
        """The power of two that brings the measured noise down far enough.

        Copies in a waveform's spare room stand in for averages, since they take no further trigger.
        """
        per_piece = np.mean(self._noise(taps, self.tiles, 1) ** 2, axis=2)
        variance = np.einsum("gp,g->", per_piece, np.mean(self._feed.factors**2, axis=1))
        needed = variance / max((_NOISE * output_rms) ** 2, 1e-300)
        averages = 2 ** int(np.ceil(np.log2(np.clip(needed, 1, _MOST_AVERAGES))))
        averages //= self._feed.repeat(max(averages // _QUICK_AVERAGES, 1))
        return max(averages, taps.bench.config.capture.averages)

    def blank(self) -> Array:
        """The bias alone, as (outputs, every input's samples)."""
        return np.repeat(self._layer.bias[:, None], self._starts.size, axis=1)

    def take(self, taps: Taps, averages: int, first: int, stop: int, **labels: float) -> tuple[list[Piece], float]:
        """One span, and by what share of the range its worst pass missed the digital one, beyond noise."""
        feed, starts, banks = self._feed, self._starts, taps.shape[0]
        pieces, worst = [], 0.0
        for group in np.flatnonzero(self.tiles.any(axis=(1, 2, 3, 4))).tolist():
            if not (signal := feed.signal(group, first, stop)):
                continue
            for part, tiles in enumerate(self.tiles[group]):
                own = slice(*np.searchsorted(starts, [first - part * banks, stop - part * banks]))
                if own.start == own.stop or not tiles.any():
                    continue
                indices, length = starts[own] + (part + 1) * banks - 1 - first, stop - first + banks
                copies = indices + length * np.arange(feed.copies)[:, None]
                where: dict[str, Any] = labels | {"first": first, "group": group, "part": part}
                read = partial(taps.read, signal.present, copies, (feed.quiet, length * feed.copies), averages, **where)
                sums = _signed(tiles / taps.sounding.gains, read)
                pieces.append((own, feed.factors[group, starts[own] // feed.samples] * sums))
                if signal.rises is not None:
                    digital = np.tensordot(tiles.mT, signal.rises.take(indices - np.arange(banks)[:, None], axis=1))
                    missed = np.sqrt(np.mean((sums - digital) ** 2, axis=1))
                    missed -= (1 + 4 / np.sqrt(indices.size)) * self._noise(taps, tiles, averages)
                    worst = max(worst, float((missed / (np.linalg.norm(tiles, axis=(1, 2)) + 1e-300)).max()))
        return pieces, worst

    def _noise(self, taps: Taps, tiles: Array, averages: int) -> Array:
        """RMS, in the difference of each tile's two runs."""
        sounded = max(taps.source.test_averages, taps.bench.config.capture.averages)
        noise_v = taps.sounding.noise_v * np.sqrt(2 * sounded / averages / self._feed.copies)
        return np.asarray(noise_v * np.abs(tiles / taps.sounding.gains).max(axis=(-2, -1)))


def _signed(wanted: Array, read: Callable[..., Array]) -> Array:
    """Each output's piece of kernel. Rings pass only positive weights, and what they pass at 0 is in both runs.

    So a run with no weight at all is the same for every output, and is taken once.
    """
    sums: list[Array | float] = []
    empty: Array | None = None
    for output, tile in enumerate(wanted):
        largest, runs = np.abs(tile).max(), []
        for sign in (1, -1) if largest else ():
            weights = np.maximum(sign * tile, 0) / largest
            runs.append(empty if empty is not None and not weights.any() else read(weights, output=output, sign=sign))
            empty = empty if weights.any() else runs[-1]
        sums.append(largest * (runs[0] - runs[1]) if runs else 0.0)
    return np.array(np.broadcast_arrays(np.zeros(1), *sums)[1:])
