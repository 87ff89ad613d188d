"""The first paper's studies of analog errors and of an all-analog system, both in the physics model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..calibration.scoring import nrmse
from ..lab import Result, Run
from ..physics.analog import band_limited, ring_activation, tapped
from ..physics.units import Array
from .conv_stack import ConvStack
from .radar import Scenes, accuracy, rehearsal, score
from .radar_echoes import sample_times_s, spread_scenes
from .radar_recipe import Recipe

if TYPE_CHECKING:
    from .radar_network import RadarNetwork

TRAINING_SCENES, OVERSAMPLING = 220, 8
DRIVE = 2.0  # half widths at full scale, at which a ring treats echoes most like a ReLU
_FULL_SCALE_PERCENTILE = 99.5


def flawed_features(stack: ConvStack, echoes: Array, noise: float, error: float, rng: np.random.Generator) -> Array:
    """Each layer's output gets noise, as a share of its RMS. Each ReLU between layers errs by a share of its RMS."""
    values = echoes
    for index, layer in enumerate(stack.layers):
        if index:
            ideal = np.maximum(values, 0)
            flaw = _through_rings(values, _full_scale(values), DRIVE) - ideal  # the shape that the error takes
            values = ideal + flaw * error * _rms(ideal) / (_rms(flaw) or 1)
        values = layer.digital(values)
        values = values + rng.normal(0, noise * _rms(values), values.shape)
    return values


def sweep_errors(
    run: Run,
    recipe: Recipe,
    stack: ConvStack,
    network: "RadarNetwork",
    noises: Sequence[float],
    errors: Sequence[float],
    tests: int,
    epochs: int,
) -> Result:
    """Accuracy before and after transfer, for each noise with each error of the nonlinearity."""
    echoes, pretrained = _fresh_scenes(run, recipe, tests), network.parameters()
    more = rehearsal(run.rng.spawn(1)[0], recipe, stack, epochs)  # the same whichever step is the first to ask

    def accuracies(noise: float, error: float) -> list[float]:
        network.load(pretrained)
        features = flawed_features(stack, echoes.values, noise, error, run.rng)
        scores = _transferred(run, network, echoes, features, epochs, more)
        return [accuracy(each[echoes.test], echoes.labels[echoes.test]) for each in scores.values()]

    def row(error: float) -> list[list[float]]:
        return [run.step("transfer", partial(accuracies, noise, error), noise=noise, error=error) for noise in noises]

    run.stage("Sweeping errors", len(noises) * len(errors) * (epochs + 1))
    before, after = np.moveaxis(np.array([row(error) for error in errors]), 2, 0)
    return Result(
        {"noise": list(noises), "activation_error": list(errors), "test_scenes": tests}
        | {"accuracy_before": before.tolist(), "accuracy_after": after.tolist()},
        {
            "noise": (("noise",), np.array(noises)),
            "activation_error": (("activation_error",), np.array(errors)),
            "accuracy_before": (("activation_error", "noise"), before),
            "accuracy_after": (("activation_error", "noise"), after),
        },
    )


def analog_waveforms(
    stack: ConvStack, echoes: Array, activation: Callable[[Array], Array], blur: Callable[[Array], Array]
) -> list[Array]:
    """Each layer's detector signal, from oversampled echoes. Nothing is sampled, so each layer's taps lie wider."""
    outputs, values, spacing = [], echoes, OVERSAMPLING
    for index, layer in enumerate(stack.layers):
        values = blur(activation(values)) if index else values
        values = blur(tapped(values, layer.weight, spacing)) + layer.bias[:, None].astype(values.dtype)
        outputs.append(values)
        spacing *= layer.stride
    return outputs


def run_analog(
    run: Run,
    recipe: Recipe,
    stack: ConvStack,
    network: "RadarNetwork",
    drive: float,
    bandwidth_ghz: float,
    noise: float,
    tests: int,
    epochs: int,
) -> Result:
    """Every layer in one pass of light, with ring modulators between them and one slow ADC for each final map."""
    echoes, time_s = _fresh_scenes(run, recipe, tests, OVERSAMPLING), sample_times_s(recipe.config, OVERSAMPLING)
    step_s, kept, departures = time_s[1] - time_s[0], OVERSAMPLING * 2**recipe.layers, []

    def activation(values: Array) -> Array:
        passed = _through_rings(values, _full_scale(values[echoes.train]), drive)
        departures.append(nrmse(passed, np.maximum(values, 0)))
        return passed

    def blur(values: Array) -> Array:
        return band_limited(values, step_s, bandwidth_ghz * 1e9)

    waveforms = analog_waveforms(stack, echoes.values, activation, blur)
    digital, features = stack.digital(echoes.values[..., ::OVERSAMPLING])[-1], waveforms[-1][..., ::kept]
    features = features + run.rng.normal(0, noise * _rms(features), features.shape)
    ideal = accuracy(network.scores(digital[echoes.test]), echoes.labels[echoes.test])
    run.stage("Transfer learning", epochs)
    scores = _transferred(run, network, echoes, features, epochs, rehearsal(run.rng, recipe, stack, epochs))

    result, shown, level = score(echoes, scores, echoes.test), TRAINING_SCENES // 3, np.linspace(-0.5, 1.25, 71)
    result.summary |= {"accuracy_digital": ideal, "test_scenes": tests, "nrmse": nrmse(features, digital)}
    result.summary |= {"activation_nrmse": departures, "adc_rate_ghz": round(1e-9 / (kept * step_s), 6)}
    result.arrays |= {
        **echoes.arrays(),
        "features": (("input", "channel", "sample"), features),
        "level": (("level",), level),
        "activation": (("level",), ring_activation(level, drive)),
        "time_ns": (("time_ns",), (time_s - time_s[0]) * 1e9),
        "shown_echo": (("antenna_pair", "time_ns"), echoes.values[shown]),
        "shown_features": (("channel", "sample"), features[shown]),
        "shown_digital": (("channel", "sample"), digital[shown]),
    } | {f"shown_{n}": (("channel", f"point_{n}"), waveform[shown]) for n, waveform in enumerate(waveforms)}
    return result


def _fresh_scenes(run: Run, recipe: Recipe, tests: int, oversampling: int = 1) -> Scenes:
    drawn = [spread_scenes(run.rng, count, len(recipe.targets)) for count in (TRAINING_SCENES, tests)]
    labels, angles_deg = (np.concatenate(pair) for pair in zip(*drawn, strict=True))
    train, test = np.split(np.arange(labels.size), [TRAINING_SCENES])
    return Scenes(recipe.echoes(run.rng, labels, angles_deg, oversampling), labels, train, np.arange(0), test)


def _transferred(
    run: Run,
    network: "RadarNetwork",
    scenes: Scenes,
    features: Array,
    epochs: int,
    more: Callable[[], tuple[Array, Array]],
) -> dict[str, Array]:
    before, train = network.scores(features), (features[scenes.train], scenes.labels[scenes.train])
    network.retrain(train, train, epochs, run.advance, more)
    return {"before": before, "after": network.scores(features)}


def _full_scale(values: Array) -> Array:
    """Each channel has an amplifier, set so that only the strongest glints overdrive its ring."""
    scale = np.percentile(values, _FULL_SCALE_PERCENTILE, axis=(0, 2))
    return np.asarray(np.where(scale > 0, scale, _rms(values) or 1)[:, None])


def _through_rings(values: Array, full_scale: Array, drive: float) -> Array:
    return np.asarray(full_scale * ring_activation(values / full_scale, drive))


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
