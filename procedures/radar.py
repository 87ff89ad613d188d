"""The first paper's task: tell targets apart by their echoes, with its three steps of transfer learning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ..calibration.scoring import confusion, nrmse
from ..lab import Result, Run
from ..physics.units import Array
from .acquire import acquire_stack, feature_arrays
from .antennas import Antennas
from .chain import Chain
from .conv_stack import ConvStack
from .radar_echoes import sample_times_s, spread_scenes
from .radar_recipe import Effort, Recipe
from .radar_targets import outlines_of

if TYPE_CHECKING:
    from .radar_network import RadarNetwork, Rows

PRETRAINED = "pretrained_"  # before the names of the classifier's arrays as they were before transfer
_PRETRAINING_SHARE, _TRANSFER_SHARE = 1600 / 2000, 220 / 320
_REHEARSED_FOR_EACH_EPOCH, _MOST_REHEARSED_SAMPLES = 400, 2_000_000


@dataclass(frozen=True)
class Scenes:
    """Echoes or final feature maps, and which of them are for what. Test scenes decide nothing."""

    values: Array
    labels: Array
    train: Array
    validation: Array
    test: Array

    def rows(self, which: Array) -> "Rows":
        return self.values[which], self.labels[which]

    def arrays(self) -> dict[str, tuple[tuple[str, ...], Array]]:
        among = {name: np.isin(np.arange(self.labels.size), getattr(self, name)) for name in ("validation", "test")}
        return {name: (("input",), array) for name, array in ({"label": self.labels} | among).items()}


def joined(recipe: Recipe, *parts: Result) -> Result:
    """One result of several, that says what it is about."""
    whole = Result({"method": recipe.method, "layers": recipe.layers, "targets": recipe.names})
    whole.arrays["target"] = (("target",), np.array(recipe.names))
    for part in parts:
        whole.summary |= part.summary
        whole.arrays |= part.arrays
    return whole


def simulate_set(run: Run, recipe: Recipe, count: int) -> tuple[Scenes, Array]:
    """The pretraining set, and its angles."""
    run.stage("Simulating echoes", 1)
    labels, angles_deg = spread_scenes(run.rng, count, len(recipe.targets))
    echoes = recipe.echoes(run.rng, labels, angles_deg)
    run.advance()
    return Scenes(echoes, labels, *_split(run, count, _PRETRAINING_SHARE), np.arange(0)), angles_deg


def describe_set(run: Run, recipe: Recipe, count: int) -> Result:
    echoes, angles_deg = simulate_set(run, recipe, count)
    outlines_m = outlines_of(recipe.targets)
    return Result(
        {"targets": recipe.names, "echoes": count, "samples": recipe.shape[1]}
        | {"training_echoes": echoes.train.size, "validation_echoes": echoes.validation.size},
        {
            "target": (("target",), np.array(recipe.names)),
            "echo": (("input", "antenna_pair", "time_ns"), echoes.values),
            "time_ns": (("time_ns",), sample_times_s(recipe.config) * 1e9),
            "angle_deg": (("input",), angles_deg),
            "outline_m": (("point", "axis"), np.concatenate(outlines_m)),
            "point_label": (("point",), np.repeat(np.arange(len(outlines_m)), list(map(len, outlines_m)))),
            **echoes.arrays(),
        },
    )


def pretrain(run: Run, recipe: Recipe, effort: Effort) -> tuple["RadarNetwork", Result]:
    """1. Train the whole network on simulated echoes."""
    echoes, _ = simulate_set(run, recipe, effort.echoes)
    network, held_out = recipe.network(run.rng), echoes.rows(echoes.validation)
    run.stage("Pretraining", effort.epochs)

    def train() -> list[Array]:
        curve = network.pretrain(echoes.rows(echoes.train), held_out, effort.epochs, run.advance)
        return [*network.parameters(), curve]

    *parameters, curve = run.step("pretraining", train)  # a step, since another processor would round differently
    network.load(parameters)
    run.note(model=network.stack().as_json())
    arrays = network.classifier_arrays(PRETRAINED) | {"pretraining_curve": (("epoch", "rows"), curve)}
    return network, Result({"accuracy_pretraining": accuracy(network.echo_scores(held_out[0]), held_out[1])}, arrays)


def acquire_scenes(
    chain: Chain, recipe: Recipe, stack: ConvStack, per_target: int, tests: int
) -> tuple[Scenes, Result]:
    """2a. Put the kernels on the chip, and acquire the feature maps of real scenes. The test scenes come last."""
    run, bench, count = chain.run, chain.bench, per_target * len(recipe.targets)
    drawn = [spread_scenes(run.rng, some, len(recipe.targets)) for some in (count, tests)]
    labels, angles_deg = (np.concatenate(pair) for pair in zip(*drawn, strict=True))
    placed = [(recipe.names[label], float(angle)) for label, angle in zip(labels, angles_deg, strict=True)]
    run.note(scenes=placed)
    own = {name: np.array(points) for name, points in recipe.targets if points}
    done = acquire_stack(chain, stack, Antennas(bench, bench.config.layer(0), placed, recipe.shape[1], own))
    scenes = Scenes(done.outputs[-1], labels, *_split(run, count, _TRANSFER_SHARE), count + np.arange(tests))

    # The echoes themselves are never digitised, so only the replayed layers have a digital result.
    replayed = ConvStack(stack.layers[1:]).digital(np.maximum(done.outputs[0], 0))
    arrays = feature_arrays(measured=done.outputs, digital=[done.outputs[0], *replayed])
    del arrays["digital_0"]
    return scenes, Result(
        _counts(scenes)
        | {"passes": done.passes, "captures": done.captures, "check_readings": done.check_readings}
        | {"replayed_nrmse": nrmse(scenes.values, replayed[-1])},
        {"angle_deg": (("input",), angles_deg), **scenes.arrays(), **arrays},
    )


def rehearsal(rng: np.random.Generator, recipe: Recipe, stack: ConvStack, epochs: int) -> Callable[[], "Rows"]:
    """Simulated feature maps for a retraining, made when they are first asked for."""

    @cache
    def rows() -> "Rows":
        count = min(epochs * _REHEARSED_FOR_EACH_EPOCH, _MOST_REHEARSED_SAMPLES // recipe.shape[1])
        labels, angles_deg = spread_scenes(rng, count, len(recipe.targets))
        return stack.digital(recipe.echoes(rng, labels, angles_deg))[-1], labels

    return rows


def transfer(
    run: Run, recipe: Recipe, stack: ConvStack, network: "RadarNetwork", scenes: Scenes, epochs: int
) -> Result:
    """2b. Retrain the classifier alone on the training scenes, and score the others before and after."""
    run.stage("Transfer learning", epochs)
    before, more = network.scores(scenes.values), rehearsal(run.rng, recipe, stack, epochs)
    curve = network.retrain(scenes.rows(scenes.train), scenes.rows(scenes.validation), epochs, run.advance, more)
    scores = {"before": before, "after": network.scores(scenes.values)}
    result = score(scenes, scores, scenes.validation)
    if scenes.test.size:
        tested = score(scenes, scores, scenes.test, "test_")
        result = Result(result.summary | tested.summary, result.arrays | tested.arrays)
    result.summary |= _counts(scenes)
    result.arrays |= {"transfer_curve": (("transfer_epoch", "rows"), curve)} | network.classifier_arrays()
    return result


def score(scenes: Scenes, scores: dict[str, Array], which: Array, prefix: str = "") -> Result:
    """3. How the classifier's outputs, before and after transfer, sort these scenes."""
    result, labels = Result({}), scenes.labels[which]
    for when, outputs in scores.items():
        counts = confusion(labels, outputs[which].argmax(axis=1), outputs.shape[1])
        result.summary[f"{prefix}accuracy_{when}"] = accuracy(outputs[which], labels)
        result.arrays[f"{prefix}confusion_{when}"] = (("target", "predicted"), counts)
        result.arrays[f"scores_{when}"] = (("input", "predicted"), outputs)
    return result


def accuracy(scores: Array, labels: Array) -> float:
    return float(np.mean(scores.argmax(axis=1) == labels))


def recognise_targets(chain: Chain, recipe: Recipe, effort: Effort, per_target: int, tests: int) -> Result:
    run = chain.run
    network, pretrained = pretrain(run, recipe, effort)
    scenes, acquired = acquire_scenes(chain, recipe, network.stack(), per_target, tests)
    transferred = transfer(run, recipe, network.stack(), network, scenes, effort.transfer_epochs)
    return joined(recipe, pretrained, transferred, acquired)


def _split(run: Run, count: int, share: float) -> tuple[Array, Array]:
    order = run.rng.permutation(count)
    return order[: round(count * share)], order[round(count * share) :]


def _counts(scenes: Scenes) -> dict[str, int]:
    parts = {"training": scenes.train, "validation": scenes.validation, "test": scenes.test}
    return {f"{name}_scenes": rows.size for name, rows in parts.items()}
