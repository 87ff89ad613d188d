"""The first paper's task: tell four letters apart by their echoes, with transfer learning."""

import numpy as np

from ..calibration import WeightMap
from ..calibration.scoring import confusion, nrmse
from ..drivers.errors import InputError
from ..lab import RadarBench, Result, Run
from ..lab.config_benches import RadarConfig
from ..physics.echoes import ANTENNA_ANGLES_DEG, LETTERS, echo_power, sub_echoes
from ..physics.units import Array
from .acquire import acquire_stack, feature_arrays
from .feeds import Antennas

TARGETS = tuple(LETTERS)
_WINDOW_PS = 9200  # holds the round trip across any letter, at any angle
_SIMULATED_PER_TARGET, _PRETRAINING_SHARE, _PRETRAINING_EPOCHS = 500, 1600 / 2000, 120
_TRANSFER_SHARE, _TRANSFER_EPOCHS = 220 / 320, 200


def check_bench(config: RadarConfig) -> None:
    if len(config.inputs) != len(ANTENNA_ANGLES_DEG):
        raise InputError("radar.inputs: the radar task needs 2, one for each antenna pair")
    if abs(config.layers[0].sideband_ghz) != config.pulse.centre_ghz:
        raise InputError(f"radar.layers[0].sideband_ghz: must be ±{config.pulse.centre_ghz:g}, the pulse's centre_ghz")
    if config.layers[0].tap_spacing_ps > _WINDOW_PS / 6:
        raise InputError(f"radar.layers[0].tap_spacing_ps: the radar task needs {_WINDOW_PS // 6} or less")


def draw_scenes(rng: np.random.Generator, per_target: int) -> tuple[Array, Array]:
    """Labels and angles, target by target so that the operator swaps letters only three times."""
    labels = np.repeat(np.arange(len(TARGETS)), per_target)
    return labels, rng.uniform(0, 360, labels.size).round(1)


def simulate_echoes(config: RadarConfig, labels: Array, angles_deg: Array) -> Array:
    """Echo power as (scenes, antenna pairs, samples), at the first layer's tap spacing."""
    spacing_ps, pulse = config.layers[0].tap_spacing_ps, config.pulse
    half = int(_WINDOW_PS / 2 // spacing_ps)
    time_s = np.arange(-half, half + 1) * spacing_ps * 1e-12

    def echo(label: int, angle_deg: float) -> Array:
        delays_s, amplitudes = sub_echoes(LETTERS[TARGETS[label]], angle_deg)
        return echo_power(delays_s, amplitudes, time_s, pulse.centre_ghz * 1e9, pulse.bandwidth_ghz * 1e9)

    scenes = zip(labels, angles_deg, strict=True)
    return np.array([[echo(label, angle + view) for view in ANTENNA_ANGLES_DEG] for label, angle in scenes])


def recognise_targets(run: Run, bench: RadarBench, rings: WeightMap, per_target: int) -> Result:
    from .radar_network import RadarNetwork, predict

    def split(count: int, share: float) -> list[Array]:
        return np.split(run.rng.permutation(count), [round(count * share)])

    # 1. Pretrain the whole network on simulated echoes.
    run.stage("Pretraining", _PRETRAINING_EPOCHS)
    labels, angles_deg = draw_scenes(run.rng, _SIMULATED_PER_TARGET)
    echoes = simulate_echoes(bench.config, labels, angles_deg)
    train, test = split(labels.size, _PRETRAINING_SHARE)
    network = RadarNetwork(echoes.shape[2], len(TARGETS), run.rng)

    def pretrain() -> list[Array]:
        network.fit(network.whole, echoes[train], labels[train], _PRETRAINING_EPOCHS, run.advance)
        return network.parameters()

    network.load(run.step("pretraining", pretrain))  # a step, since another processor would round differently
    pretraining = float(np.mean(predict(network.whole, echoes[test]) == labels[test]))
    stack = network.stack()

    # 2. Put its kernels on the chip, and acquire the feature maps of real scenes.
    labels, angles_deg = draw_scenes(run.rng, per_target)
    scenes = [(TARGETS[label], float(angle)) for label, angle in zip(labels, angles_deg, strict=True)]
    run.note(model=stack.as_json(), scenes=scenes)
    done = acquire_stack(run, bench, rings, stack, Antennas(bench, bench.config.layer(0), scenes, echoes.shape[2]))
    features = done.outputs[-1]

    # 3. Retrain the classifier alone on some of them, and validate on the rest.
    run.stage("Transfer learning", _TRANSFER_EPOCHS)
    train, test = split(labels.size, _TRANSFER_SHARE)
    before = predict(network.classifier, features[test])
    network.fit(network.classifier, features[train], labels[train], _TRANSFER_EPOCHS, run.advance)
    after = predict(network.classifier, features[test])

    # The echoes themselves are never digitised, so only the replayed layer has a digital result.
    replayed = stack.layers[1].digital(np.maximum(done.outputs[0], 0))
    matrix = ("target", "predicted")
    return Result(
        {
            "accuracy_pretraining": pretraining,
            "accuracy_before": float(np.mean(before == labels[test])),
            "accuracy_after": float(np.mean(after == labels[test])),
            "training_scenes": train.size,
            "validation_scenes": test.size,
            "passes": done.passes,
            "captures": done.captures,
            "check_readings": done.check_readings,
            "replayed_nrmse": nrmse(features, replayed),
        },
        {
            "target": (("target",), np.array(TARGETS)),
            "label": (("input",), labels),
            "angle_deg": (("input",), angles_deg),
            "validation": (("input",), np.isin(np.arange(labels.size), test)),
            "confusion_before": (matrix, confusion(labels[test], before, len(TARGETS))),
            "confusion_after": (matrix, confusion(labels[test], after, len(TARGETS))),
            "digital_1": (("input", "channel_1", "sample_1"), replayed),
            **feature_arrays(measured=done.outputs),
            **network.classifier_arrays(),
        },
    )
