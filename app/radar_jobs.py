"""The radar study's commands, as functions. A target is a letter, or a pair of a name and its points in metres."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..lab import Lab, Result, Run, StoredRun
from ..lab.desk import Desk
from ..procedures import radar, radar_comparison, radar_studies
from ..procedures.radar import PRETRAINED, Scenes, joined
from ..procedures.radar_recipe import METHODS, Effort, Recipe, check_bench
from ..procedures.radar_targets import TARGETS, check_targets
from .arguments import require, require_choice
from .calibrated import calibrated_run
from .radar_stored import Earlier, note_recipe

_MOST_SCENES, _MOST_EPOCHS, _MOST_ECHOES, _MOST_STORED_ECHOES = 10_000, 10_000, 400_000, 20_000
_MOST_SAMPLES = 20_000_000  # of one antenna pair, over all echoes
_MOST_LEVELS = 12


def run_radar(
    lab: Lab,
    *,
    scenes: int = 80,
    test_scenes: int = 0,
    method: str = "robust",
    layers: int = 2,
    targets: Sequence[Any] = TARGETS,
    echoes: int | None = None,
    epochs: int | None = None,
    transfer_epochs: int | None = None,
    seed: int = 0,
) -> StoredRun:
    """Pretrain, acquire `scenes` of each target and `test_scenes` in all, retrain the classifier and score it."""
    _check_scenes(scenes, test_scenes)
    recipe = _recipe(lab, method, layers, targets)
    effort = _effort(recipe, echoes, epochs, transfer_epochs)
    inputs: dict[str, Any] = {"scenes": scenes, "test_scenes": test_scenes} | _inputs(recipe) | effort._asdict()
    with calibrated_run(lab, "radar run", seed, **inputs) as job:
        note_recipe(job.run, recipe)
        job.finish(radar.recognise_targets(job.chain(), recipe, effort, scenes, test_scenes))
    return StoredRun(job.run.path)


def simulate(
    lab: Lab, *, targets: Sequence[Any] = TARGETS, echoes: int = 2000, imperfect: bool = False, seed: int = 0
) -> StoredRun:
    """Ray-trace and store echoes: the paper's ideal ones, or those that the method `robust` pretrains on."""
    recipe = _recipe(lab, "robust" if imperfect else "paper", 2, targets)
    _check_echoes(recipe, "echoes", echoes, 20, _MOST_STORED_ECHOES)
    with _at_desk(lab, "simulate", seed, targets=recipe.targets, echoes=echoes, imperfect=imperfect) as run:
        run.finish(radar.describe_set(run, recipe, echoes))
    return StoredRun(run.path)


def pretrain(
    lab: Lab,
    *,
    method: str = "robust",
    layers: int = 2,
    targets: Sequence[Any] = TARGETS,
    echoes: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
) -> StoredRun:
    """Train the whole network on simulated echoes."""
    recipe = _recipe(lab, method, layers, targets)
    effort = _effort(recipe, echoes, epochs)
    with _at_desk(lab, "pretrain", seed, **_inputs(recipe), echoes=effort.echoes, epochs=effort.epochs) as run:
        note_recipe(run, recipe)
        run.finish(joined(recipe, radar.pretrain(run, recipe, effort)[1]))
    return StoredRun(run.path)


def acquire(lab: Lab, source: str = "last", *, scenes: int = 80, test_scenes: int = 0, seed: int = 0) -> StoredRun:
    """Take scenes on the bench, through the kernels of a pretraining."""
    _check_scenes(scenes, test_scenes)
    earlier = Earlier.open(lab, source, "pretrain")
    earlier.check_bench(lab.radar_config)
    inputs: dict[str, Any] = {"source": earlier.stored.id, "scenes": scenes, "test_scenes": test_scenes}
    with calibrated_run(lab, "radar acquire", seed, **inputs) as job:
        _draw_apart(job.run, seed, "acquire")
        kept, recipe = earlier.hand_on(job.run, PRETRAINED), earlier.recipe
        _, acquired = radar.acquire_scenes(job.chain(), recipe, earlier.stack, scenes, test_scenes)
        job.finish(joined(recipe, kept, acquired))
    return StoredRun(job.run.path)


def transfer(lab: Lab, source: str = "last", *, epochs: int | None = None, seed: int = 0) -> StoredRun:
    """Retrain the pretrained classifier on the training scenes of an acquisition."""
    earlier = Earlier.open(lab, source, "acquire")
    recipe, scenes, epochs = earlier.recipe, earlier.scenes(), _transfer_epochs(earlier.recipe, epochs)
    with _at_desk(lab, "transfer", seed, earlier.stored, source=earlier.stored.id, epochs=epochs) as run:
        kept = earlier.hand_on(run, PRETRAINED, earlier.features)
        result = radar.transfer(run, recipe, earlier.stack, earlier.network(run.rng), scenes, epochs)
        run.finish(joined(recipe, kept, result, Result({}, scenes.arrays())))
    return StoredRun(run.path)


def evaluate(lab: Lab, source: str = "last", *, test_scenes: int = 0, seed: int = 0) -> StoredRun:
    """Score a transfer on so many new scenes from the bench, or without it on the scenes that were held out."""
    require("test scenes", test_scenes, 0, _MOST_SCENES)
    earlier = Earlier.open(lab, source, "transfer")
    inputs: dict[str, Any] = {"source": earlier.stored.id, "test_scenes": test_scenes}

    def scored(run: Run, scenes: Scenes, *parts: Result) -> Result:
        networks = {"before": earlier.network(run.rng), "after": earlier.network(run.rng, "")}
        scores = {when: network.scores(scenes.values) for when, network in networks.items()}
        kind, which = ("test", scenes.test) if scenes.test.size else ("validation", scenes.validation)
        told = Result({"scored_on": kind, "scored_scenes": which.size}, scenes.arrays())
        return joined(earlier.recipe, radar.score(scenes, scores, which), told, *parts)

    if not test_scenes:
        with _at_desk(lab, "evaluate", seed, earlier.stored, **inputs) as run:
            run.finish(scored(run, earlier.scenes(), earlier.hand_on(run, earlier.features), Result({"captures": 0})))
        return StoredRun(run.path)
    earlier.check_bench(lab.radar_config)
    with calibrated_run(lab, "radar evaluate", seed, **inputs) as job:
        _draw_apart(job.run, seed, "evaluate")
        kept = earlier.hand_on(job.run)
        taken = radar.acquire_scenes(job.chain(), earlier.recipe, earlier.stack, 0, test_scenes)
        job.finish(scored(job.run, taken[0], kept, taken[1]))
    return StoredRun(job.run.path)


def compare(
    lab: Lab,
    *,
    method: str = "robust",
    layers: int = 2,
    targets: Sequence[Any] = TARGETS,
    echoes: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
) -> StoredRun:
    """Train with no extractor, with one channel and on down-sampled echoes, beside the whole network."""
    recipe = _recipe(lab, method, layers, targets)
    effort = _effort(recipe, echoes, epochs)
    with _at_desk(lab, "compare", seed, **_inputs(recipe), echoes=effort.echoes, epochs=effort.epochs) as run:
        run.finish(joined(recipe, radar_comparison.compare(run, recipe, effort)))
    return StoredRun(run.path)


def robustness(
    lab: Lab,
    source: str = "last",
    *,
    noise: Sequence[float] = (0.0, 0.05, 0.1, 0.2, 0.4),
    error: Sequence[float] = (0.0, 0.1, 0.2, 0.4),
    test_scenes: int = 1000,
    epochs: int | None = None,
    seed: int = 0,
) -> StoredRun:
    """Score a pretraining, before and after transfer, against noise and against error in the nonlinearity."""
    noise, error = _levels("noise", noise), _levels("error", error)
    earlier = Earlier.open(lab, source, "pretrain")
    recipe, epochs = earlier.recipe, _transfer_epochs(earlier.recipe, epochs)
    _check_echoes(recipe, "test scenes", test_scenes, 1, _MOST_SCENES)
    inputs = {"source": earlier.stored.id, "noise": noise, "error": error, "test_scenes": test_scenes}
    with _at_desk(lab, "robustness", seed, **inputs, epochs=epochs) as run:
        _draw_apart(run, seed, "robustness")
        network = earlier.network(run.rng)
        result = radar_studies.sweep_errors(run, recipe, earlier.stack, network, noise, error, test_scenes, epochs)
        run.finish(joined(recipe, earlier.hand_on(run), result))
    return StoredRun(run.path)


def analog(
    lab: Lab,
    source: str = "last",
    *,
    drive: float = radar_studies.DRIVE,
    bandwidth_ghz: float = 15.0,
    noise: float = 0.02,
    test_scenes: int = 1000,
    epochs: int | None = None,
    seed: int = 0,
) -> StoredRun:
    """Score a pretraining as an all-analog system, with ring modulators for its ReLUs."""
    require("the drive", drive, 0.1, 20, whole=False)
    require("the bandwidth in GHz", bandwidth_ghz, 0.5, 1000, whole=False)
    require("noise", noise, 0, 2, whole=False)
    earlier = Earlier.open(lab, source, "pretrain")
    recipe, epochs = earlier.recipe, _transfer_epochs(earlier.recipe, epochs)
    _check_echoes(recipe, "test scenes", test_scenes, 1, _MOST_SCENES // 2, 10 * radar_studies.OVERSAMPLING)
    inputs = {"drive": drive, "bandwidth_ghz": bandwidth_ghz, "noise": noise, "test_scenes": test_scenes}
    with _at_desk(lab, "analog", seed, source=earlier.stored.id, **inputs, epochs=epochs) as run:
        _draw_apart(run, seed, "analog")
        parts = (earlier.stack, earlier.network(run.rng), drive, bandwidth_ghz, noise, test_scenes, epochs)
        run.finish(joined(recipe, earlier.hand_on(run), radar_studies.run_analog(run, recipe, *parts)))
    return StoredRun(run.path)


@contextmanager
def _at_desk(lab: Lab, step: str, seed: int, measured: StoredRun | None = None, /, **inputs: Any) -> Iterator[Run]:
    """A run without the bench. It is simulated unless it rests on scenes that were `measured` on hardware."""
    desk = Desk(simulated=measured is None or measured.facts["simulated"])
    with lab.record(desk, f"radar {step}", seed, **inputs) as run:
        yield run


def _draw_apart(run: Run, seed: int, step: str) -> None:
    """Steps are given the same seed, and would then be scored at the very angles that they were trained on."""
    run.rng = np.random.default_rng([seed, *step.encode()])


def _recipe(lab: Lab, method: str, layers: int, targets: Sequence[Any]) -> Recipe:
    require_choice("the method", method, *METHODS)
    require("layers", layers, 2, 3)
    check_bench(lab.radar_config, layers)
    return Recipe(lab.radar_config, method, layers, check_targets(targets))


def _inputs(recipe: Recipe) -> dict[str, Any]:
    return {"method": recipe.method, "layers": recipe.layers, "targets": recipe.targets}


def _effort(recipe: Recipe, echoes: int | None, epochs: int | None, transfer_epochs: int | None = None) -> Effort:
    usual = METHODS[recipe.method]
    echoes, epochs = usual.echoes if echoes is None else echoes, usual.epochs if epochs is None else epochs
    _check_echoes(recipe, "echoes", echoes, 20, _MOST_ECHOES)
    require("epochs", epochs, 1, _MOST_EPOCHS)
    return Effort(echoes, epochs, _transfer_epochs(recipe, transfer_epochs))


def _transfer_epochs(recipe: Recipe, epochs: int | None) -> int:
    epochs = METHODS[recipe.method].transfer_epochs if epochs is None else epochs
    require("the epochs of transfer", epochs, 1, _MOST_EPOCHS)
    return epochs


def _check_scenes(scenes: int, test_scenes: int) -> None:
    require("scenes", scenes, 1, _MOST_SCENES)
    require("test scenes", test_scenes, 0, _MOST_SCENES)


def _check_echoes(recipe: Recipe, name: str, count: int, least: int, most: int, copies: int = 1) -> None:
    """Closer taps make longer echoes, of which fewer fit in memory."""
    require(name, count, least, min(most, _MOST_SAMPLES // (recipe.shape[1] * copies)))


def _levels(name: str, levels: Sequence[float]) -> list[float]:
    require(f"the number of {name} levels", len(levels), 1, _MOST_LEVELS)
    for level in levels:
        require(name, level, 0, 2, whole=False)
    return sorted(set(map(float, levels)))


RADAR_JOBS: dict[str, Callable[..., StoredRun]] = {
    "radar run": run_radar,
    **{f"radar {job.__name__}": job for job in (simulate, pretrain, acquire, transfer, evaluate)},
    **{f"radar {job.__name__}": job for job in (compare, robustness, analog)},
}
