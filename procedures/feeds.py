"""What a layer's signals come from, as the taps and the passes see it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from ..calibration.soundings import Sounding
from ..lab.config_benches import ChipLayer
from ..physics.units import Array

Present = Callable[[], None]  # puts a signal on the chip's inputs


class Signal(NamedTuple):
    present: Present
    rises: Array | None = None  # above the quiet level, as (channels, samples), if they are known


class Source(Protocol):
    """A way to put signals on the chip. Lengths and times are in input samples."""

    setting: ChipLayer
    gain_change: float  # more than the test signal's height changes by chance
    test_averages: int  # an error in it is in every result of the layer
    test_window: tuple[float, int]  # its start from the trigger, and its length
    per_sample: int  # points of the test signal's traces

    def test_signal(self) -> Present:
        """The same on every input."""

    def sound(self, traces: Array) -> Sounding:
        """Its `late` counts from the start of `test_window`."""


class Feed(Protocol):
    """A layer's inputs, end to end as one stream of samples, in as many groups of channels as the chip needs."""

    count: int  # of inputs
    samples: int  # in each, with padding
    scales: Array  # (groups, channels): a signal's rise above the quiet level, times this and its factor, is the input
    factors: Array  # (groups, inputs)
    rounding: float  # an error that averaging leaves and copies do not share, as a share of `scales`
    copies: int  # of each span, one after another with as many samples between them as there are taps
    quiet: int  # samples before each span, which give the level that is subtracted

    def repeat(self, most: int) -> int:
        """Multiply the copies, by at most this power of two, if that takes no further span. Gives by how much."""

    @property
    def spans(self) -> Sequence[tuple[int, int]]:
        """The stretches of the stream that are presented at once."""

    def signal(self, group: int, first: int, stop: int) -> Signal | None:
        """A span and what follows it for as far as the taps reach; None if that is all zero."""
