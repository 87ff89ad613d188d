"""A stack of convolutions on the one chip: layer by layer, pass by pass, one input at a time."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..calibration import WeightMap
from ..calibration.scoring import nrmse
from ..drivers.errors import BadReading
from ..lab import RadarBench, Result, Run
from ..physics.units import Array
from .conv_stack import ConvLayer, ConvStack
from .feeds import Feed, Playback, loop_samples
from .guard import guarded
from .taps import Taps


@dataclass
class Acquisition:
    outputs: list[Array]  # of each layer, before its ReLU
    passes: int = 0  # for each input; a pass is a positive and a negative capture
    captures: int = 0
    check_readings: int = 0


def acquire_stack(run: Run, bench: RadarBench, rings: WeightMap, stack: ConvStack, first: Feed) -> Acquisition:
    """Later layers take the measured feature maps, after ReLU, from the AWG."""
    samples, layer_taps = first.samples - 2 * stack.layers[0].padding, []
    for index, layer in enumerate(stack.layers):  # refuse what will not fit before anything moves
        loop_samples(bench, bench.config.layer(index), samples + 2 * layer.padding)
        layer_taps.append(Taps(run, bench, rings, bench.config.layer(index)))
        samples = layer.output_samples(samples)

    done, feed = Acquisition([]), first
    for index, (layer, taps) in enumerate(zip(stack.layers, layer_taps, strict=True)):
        if index:
            feed = Playback(bench, bench.config.layer(index), layer.pad(np.maximum(done.outputs[-1], 0)))
            taps.rings = layer_taps[index - 1].rings  # with the drift found so far
        tiles = tile(layer.weight, *taps.shape)
        passes = int(np.prod(tiles.shape[:3]))
        run.stage(f"Layer {index}", taps.alignment_captures + 2 * passes * feed.count)
        with guarded(run, BadReading):  # one dark laser can go unseen until a pass has only its light
            guard, outputs = taps.align(feed, _usual_weight(tiles)), []
            for n in range(feed.count):
                if guard.checkpoint():  # between inputs, since a target cannot be put back exactly
                    taps.trim()
                outputs.append(_convolve(taps, layer, tiles, feed, index, n))
            guard.checkpoint(closing=True)
        done.outputs.append(np.array(outputs))
        done.check_readings += guard.readings
        done.passes += passes
        done.captures += taps.captures + guard.readings
    return done


def tile(weight: Array, banks: int, width: int) -> Array:
    """Kernels cut to the chip's size, as (channel groups, outputs, tap groups, banks, channels).

    The most delayed bank sees the earliest sample, so the taps are reversed.
    """
    outputs, channels, taps = weight.shape
    padded = np.pad(weight, [(0, 0), (0, -channels % width), (0, -taps % banks)])
    return padded.reshape(outputs, -1, width, padded.shape[2] // banks, banks).transpose(1, 0, 3, 4, 2)[..., ::-1, :]


def _usual_weight(tiles: Array) -> float:
    """Half the mean weight of a ring's fellows in these passes: a gain measurement counts each pair twice."""
    kernels = tiles.reshape(-1, tiles.shape[-2] * tiles.shape[-1])
    kernels = kernels / np.maximum(np.abs(kernels).max(axis=1, keepdims=True), 1e-300)
    runs = np.maximum(np.concatenate([kernels, -kernels]), 0)
    fellows = (runs.sum(axis=1, keepdims=True) - runs) / max(runs.shape[1] - 1, 1)
    return float(np.average(fellows, weights=runs)) / 2 if runs.any() else 0.0


def _convolve(taps: Taps, layer: ConvLayer, tiles: Array, feed: Feed, depth: int, index: int) -> Array:
    banks = taps.shape[0]
    starts = np.arange(layer.output_samples(feed.samples - 2 * layer.padding)) * layer.stride
    result = np.repeat(layer.bias[:, None], starts.size, axis=1)
    for group, stimulus in enumerate(feed.stimuli(index)):
        for output, part in product(range(tiles.shape[1]), range(tiles.shape[2])):
            wanted = tiles[group, output, part] * stimulus.scales / taps.gains
            largest = np.abs(wanted).max()
            indices = starts + (part + 1) * banks - 1
            labels = {"layer": depth, "input": index, "group": group, "output": output, "part": part}
            # Rings pass only positive weights. What they pass at weight 0 is in both runs, and cancels.
            for sign in (1, -1):
                weights = np.maximum(sign * wanted, 0) / (largest or 1)
                result[output] += sign * largest * taps.read(stimulus, weights, indices, sign=sign, **labels)
    return result


def acquire_inputs(run: Run, bench: RadarBench, rings: WeightMap, stack: ConvStack, inputs: Array) -> Result:
    """Play the inputs through the stack, and compare with the digital result."""
    feed = Playback(bench, bench.config.layer(0), stack.layers[0].pad(inputs))
    done = acquire_stack(run, bench, rings, stack, feed)
    digital = stack.digital(inputs)
    errors = [nrmse(*pair) for pair in zip(done.outputs, digital, strict=True)]
    summary = {"passes": done.passes, "captures": done.captures, "nrmse": errors[-1], "layer_nrmse": errors}
    return Result(
        summary | {"inputs": len(inputs), "check_readings": done.check_readings},
        feature_arrays(measured=done.outputs, digital=digital),
    )


def feature_arrays(**kinds: list[Array]) -> dict[str, tuple[tuple[str, ...], Array]]:
    return {
        f"{kind}_{index}": (("input", f"channel_{index}", f"sample_{index}"), output)
        for kind, outputs in kinds.items()
        for index, output in enumerate(outputs)
    }
