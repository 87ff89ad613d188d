"""A stack of convolutions on the one chip, layer by layer."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..calibration import RingModel
from ..calibration.scoring import nrmse
from ..calibration.soundings import Sounding
from ..drivers.errors import BadReading, BenchChanged
from ..lab import Result
from ..physics.units import Array
from .antennas import Antennas
from .chain import Chain
from .conv_stack import ConvLayer, ConvStack
from .feeds import Feed, Source
from .guard import Guard, guarded
from .passes import Passes
from .playback import Playback, Player
from .taps import Taps

# How far a played run may miss its digital result, as a share of the range: before it is taken again, and at all.
_MISSED, _MOST_MISSED, _SLACK_OF_CURVES = 0.007, 0.03, 10


@dataclass
class Acquisition:
    outputs: list[Array] = field(default_factory=list)  # of each layer, before its ReLU
    layer_passes: list[int] = field(default_factory=list)  # for each input; a pass is a positive and a negative run
    averages: list[int] = field(default_factory=list)
    captures: int = 0
    check_readings: int = 0
    retaken: int = 0  # waveforms

    @property
    def passes(self) -> int:
        return sum(self.layer_passes)


class Convolver:
    """Runs one layer at a time. The chain is aligned again only when a layer needs it set another way."""

    def __init__(self, chain: Chain, pack: int | None = None) -> None:
        self._chain, self._pack = chain, pack
        self._aligned: tuple[Taps, Guard[Sounding]] | None = None
        self._usual = _MISSED  # it rises if aligning again does not help
        self.done = Acquisition()

    def check(self, layers: int) -> None:
        """Refuse what the rings or the lines cannot give, before anything moves."""
        for setting in self._chain.bench.config.layers[:layers]:
            self._chain.taps(self._chain.player(setting))

    def play(self, depth: int, layer: ConvLayer, inputs: Array) -> Array:
        """Inputs as (inputs, channels, samples). The averaging is set by the size of their digital result."""
        config = self._chain.bench.config
        player = self._aligned[0].source if self._aligned else None
        if not (isinstance(player, Player) and player.setting == config.layer(depth)):
            player = self._chain.player(config.layer(depth))
        feed = Playback(player, layer.pad(inputs), len(config.banks), self._pack)
        return self._convolve(depth, layer, player, feed, float(np.sqrt(np.mean(layer.digital(inputs) ** 2))))

    def live(self, layer: ConvLayer, antennas: Antennas) -> Array:
        """The averaging is set for echoes as strong as the reference reflector's."""
        return self._convolve(0, layer, antennas, antennas, float(np.sqrt(np.sum(layer.weight**2) / len(layer.weight))))

    def _convolve(self, depth: int, layer: ConvLayer, source: Source, feed: Feed, output_rms: float) -> Array:
        chain, done = self._chain, self.done
        passes = Passes(layer, feed, len(chain.bench.config.banks))
        feed.copies = passes.copies(output_rms)
        chain.run.stage(f"Layer {depth}", chain.alignment_captures + 2 * passes.count * len(feed.spans))
        with guarded(chain.run, BadReading):  # one dark laser can go unseen until a pass has only its light
            if self._aligned and self._aligned[0].source is source and isinstance(chain.rings, RingModel):
                taps, guard = self._aligned
                chain.trim(taps)
            else:
                taps = chain.taps(source)
                taps.usual_weight = 0.0 if isinstance(chain.rings, RingModel) else passes.usual_weight
                guard = chain.align(taps)
                self._aligned = taps, guard

            averages, output = passes.plan_averages(taps, output_rms), passes.blank()
            for span in feed.spans:
                if guard.checkpoint():
                    chain.trim(taps)
                take = partial(passes.take, taps, averages, *span, layer=depth, output_rms=output_rms)
                pieces, missed = take()
                if isinstance(source, Player) and self._exceeds(taps, missed, self._usual):
                    if not chain.run.recalled:
                        text = f"layer {depth} missed its digital result by {missed:.1%} of the range"
                        chain.run.event("retaken", text)
                    guard = chain.align(taps)
                    self._aligned, (pieces, missed) = (taps, guard), take()
                    self._usual, done.retaken = max(self._usual, 1.5 * missed), done.retaken + 1
                    if self._exceeds(taps, missed, _MOST_MISSED):
                        raise BenchChanged(
                            f"layer {depth} misses its digital result by {missed:.1%} of the range, even when aligned "
                            "again; check the heaters' wiring and the lasers, and calibrate the rings"
                        )
                for columns, values in pieces:
                    output[:, columns] += values
            guard.checkpoint(closing=True)
        done.layer_passes.append(passes.count)
        done.averages.append(averages)
        done.captures, done.check_readings = chain.captures, chain.check_captures
        return output.reshape(len(output), feed.count, -1).swapaxes(0, 1)

    def _exceeds(self, taps: Taps, missed: float, allowed: float) -> bool:
        """A step, so that a resume under another tolerance does not judge the past again."""
        run, slack = self._chain.run, 1 if isinstance(self._chain.rings, RingModel) else _SLACK_OF_CURVES
        return run.step("verdict", lambda: missed > slack * run.check_tolerance * (allowed + taps.sounding.distortion))


def acquire_stack(chain: Chain, stack: ConvStack, first: Antennas | Array, pack: int | None = None) -> Acquisition:
    """The first layer is live or played. Later ones take the measured feature maps, after ReLU, from the AWG."""
    chip, head = Convolver(chain, pack), stack.layers[0]
    chip.check(len(stack.layers))
    outputs = chip.done.outputs
    outputs.append(chip.live(head, first) if isinstance(first, Antennas) else chip.play(0, head, first))
    for depth, layer in enumerate(stack.layers[1:], start=1):
        outputs.append(chip.play(depth, layer, np.maximum(outputs[-1], 0)))
    return chip.done


def compare_with_digital(done: Acquisition, stack: ConvStack, inputs: Array) -> Result:
    digital = stack.digital(inputs)
    errors = [nrmse(*pair) for pair in zip(done.outputs, digital, strict=True)]
    dims, last = [*feature_arrays(measured=done.outputs).values()][-1]
    return Result(
        {
            "passes": done.passes,
            "captures": done.captures,
            "nrmse": errors[-1],
            "layer_nrmse": errors,
            "layer_passes": done.layer_passes,
            "averages": done.averages,
            "inputs": len(inputs),
            "check_readings": done.check_readings,
            "retaken": done.retaken,
        },
        feature_arrays(measured=done.outputs, digital=digital) | {"output": (dims, stack.activated(last))},
    )


def feature_arrays(**kinds: list[Array]) -> dict[str, tuple[tuple[str, ...], Array]]:
    return {
        f"{kind}_{index}": (("input", f"channel_{index}", f"sample_{index}"), output)
        for kind, outputs in kinds.items()
        for index, output in enumerate(outputs)
    }
