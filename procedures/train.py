"""In-situ training of the frequency circuit by the second paper's recipe."""

from functools import partial

import numpy as np

from ..calibration.scoring import confusion
from ..drivers.errors import InputError
from ..lab import FrequencyBench, Result, Run
from ..lab.config_benches import FrequencyConfig
from ..physics.units import Array
from .datasets import TEST_PER_CLASS, Dataset
from .guard import CHECK, Change, Guard, guarded
from .pso import Swarm

_PARTICLES, _BATCH_PER_CLASS = 16, 4
_WEIGHTS_RAD = (0.0, np.pi)
_PROBES, _CHECK_EVERY = 8, 384
_CHANGED = 0.22  # on the reference bench, repeats differ by 0.09 and new phases by 0.55


def check_task(config: FrequencyConfig, data: Dataset, test_rows: int) -> None:
    classes, _, features = data.training.shape
    if len(config.inputs_thz) != features:
        raise InputError(f"frequency.inputs_thz: must have {features} modes, one for each feature")
    if len(config.classes_thz) != classes:
        raise InputError(f"frequency.classes_thz: must have {classes} modes, one for each class")
    if test_rows % classes or not 0 < test_rows <= classes * TEST_PER_CLASS:
        raise InputError(f"test rows must be a multiple of {classes} up to {classes * TEST_PER_CLASS}, not {test_rows}")


def train_by_paper(run: Run, bench: FrequencyBench, data: Dataset, iterations: int, test_rows: int) -> Result:
    with guarded(run):
        return _train(run, bench, _guard_lock(run, bench), data, iterations, test_rows)


def _guard_lock(run: Run, bench: FrequencyBench) -> Guard[Array]:
    """An unlocked laser gives plausible readings, and new path phases when it locks again. Only a repeat shows that."""
    settings = np.random.default_rng(0).uniform(0, 2 * np.pi, (_PROBES, *bench.shape))

    def probe() -> Array:
        powers_mw = np.array([run.step(CHECK, partial(bench.read, phases), phases_rad=phases) for phases in settings])
        amplitudes = np.sqrt(np.abs(powers_mw))  # powers would let the brightest reading's noise rule
        return np.asarray(amplitudes / np.linalg.norm(amplitudes))

    def compare(before: Array, now: Array) -> Change:
        change = float(np.linalg.norm(now - before))
        return change / _CHANGED, f"repeated readings differ by {change:.0%}; the laser is unlocked, or has locked anew"

    run.stage("Reference readings", _PROBES)
    guard = Guard(run, probe, compare, probe(), _CHECK_EVERY)
    guard.readings += _PROBES
    return guard


def _train(
    run: Run, bench: FrequencyBench, guard: Guard[Array], data: Dataset, iterations: int, test_rows: int
) -> Result:
    classes, available, features = data.training.shape
    # Each feature's range over the training rows becomes 0 to 2π.
    low, high = data.training.min(axis=(0, 1)), data.training.max(axis=(0, 1))
    scale = 2 * np.pi / (high - low)

    def classify(name: str, weights: Array, rows: Array, labels: Array) -> Array:
        """The first filter carries a row's features as well as its weights. The brightest class mode wins."""
        predicted = []
        for row, label in zip(rows, labels, strict=True):
            guard.checkpoint()
            phases = weights.copy()
            phases[0] += (row - low) * scale
            predicted.append(run.step(name, partial(bench.read, phases), phases_rad=phases, label=label).argmax())
        return np.array(predicted)

    labels = np.repeat(np.arange(classes), _BATCH_PER_CLASS)
    readings = iterations * _PARTICLES * labels.size
    run.stage("Training", readings)
    swarm = Swarm(_PARTICLES, bench.shape, _WEIGHTS_RAD, run.rng)
    errors = np.zeros((iterations, _PARTICLES))
    for iteration in range(iterations):
        batch = data.training[labels, run.rng.integers(available, size=labels.size)]
        errors[iteration] = [np.mean(classify("reading", weights, batch, labels) != labels) for weights in swarm.ask()]
        swarm.tell(errors[iteration])

    run.stage("Testing", test_rows)
    rows = data.test[:, : test_rows // classes].reshape(-1, features)
    labels = np.repeat(np.arange(classes), test_rows // classes)
    began_s, checks = run.bench_s, guard.readings  # the test, with its own checks, is not part of the method
    predicted = classify("test", swarm.best, rows, labels)
    guard.checkpoint(closing=True)
    return Result(
        {
            "method": "paper",
            "test_accuracy": float(np.mean(predicted == labels)),
            "linear_accuracy": float(np.mean(data.linear_predictions(rows) == labels)),
            "readings": readings + checks,
            "check_readings": checks,
            "test_rows": test_rows,
            "test_seconds": run.bench_s - began_s,
            "weights": swarm.best.tolist(),
        },
        {
            "class": (("class",), np.array(data.classes)),
            "batch_error": (("iteration", "particle"), errors),
            "confusion": (("class", "predicted"), confusion(labels, predicted, classes)),
            "weights_rad": (("layer", "mode"), swarm.best),
            "feature_low": (("mode",), low),
            "feature_rad_per_unit": (("mode",), scale),
        },
    )
