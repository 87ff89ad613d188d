"""In-situ training of the frequency circuit: the loop that serves any method, and the test that follows it."""

from dataclasses import dataclass

import numpy as np

from ..calibration.circuit_fit import Survey, identify, is_small, misfit, survey_size
from ..calibration.scoring import confusion
from ..lab import FrequencyBench, Result, Run
from ..physics.circuit import Circuit
from ..physics.units import Array
from .circuit_design import Weights
from .datasets import Dataset
from .guard import guarded
from .train_method import ITERATION, Method, Task
from .train_model import Model
from .train_readings import Reader
from .train_swarms import Paper, Pso

METHODS: dict[str, type[Method]] = {"pso": Pso, "paper": Paper, "model": Model}
_AFTERWARDS_READINGS, _WORST_MISFIT = 120, 0.2


@dataclass(frozen=True)
class Trained:
    result: Result
    weights: Weights
    reference_mw: Array  # the lock check's last readings
    fit: Circuit | None  # for re-alignment, if the equations describe the bench
    misfit: float


def train_circuit(
    run: Run, bench: FrequencyBench, data: Dataset, method: str, iterations: int, test_rows: int, repeats: int = 1
) -> Trained:
    """Of several repeats it gives the median one. To give the best would be to choose by the test rows."""
    with guarded(run):
        every = [_train(run, bench, data, method, iterations, test_rows) for _ in range(repeats)]
    summaries = [each.result.summary for each in every]
    accuracies = [summary["test_accuracy"] for summary in summaries]
    median = sorted(every, key=lambda each: each.result.summary["test_accuracy"])[(repeats - 1) // 2]
    if repeats > 1:
        median.result.arrays["repeat_accuracy"] = (("repeat",), np.array(accuracies))
        totals = {key: sum(each[key] for each in summaries) for key in ("readings", "check_readings", "test_seconds")}
        median.result.summary |= totals | {
            "repeat_accuracy": accuracies,
            "repeat_readings": [summary["readings"] for summary in summaries],
            "best_accuracy": max(accuracies),
            "worst_accuracy": min(accuracies),
        }
    return median


def _train(run: Run, bench: FrequencyBench, data: Dataset, name: str, iterations: int, test_rows: int) -> Trained:
    reader = Reader(run, bench, every_mode=name != "paper")
    method = METHODS[name](Task(reader.ideal, data.training, iterations, run.rng, run.step))
    run.stage("Training", survey_size(reader.ideal) + 20 if name == "model" else iterations * ITERATION)
    taken = []
    while trial := method.ask():
        method.tell(readings := reader.take(trial))
        taken += [readings] if trial.phases_rad is not None else []
    seen, weights = Survey.joined(taken), method.best

    run.stage("Testing", test_rows)
    rows, labels = data.test_set(test_rows)
    began_s, checks = run.bench_s, reader.readings  # the test, with its own checks, is not part of the method
    predicted = reader.classify("test", weights, rows, labels).argmax(axis=1)
    summary = {
        "method": name,
        "test_accuracy": float(np.mean(predicted == labels)),
        "linear_accuracy": float(np.mean(data.linear_predictions(rows) == labels)),
        "readings": len(seen.powers_mw) + checks,
        "check_readings": checks,
        "test_rows": test_rows,
        "test_seconds": run.bench_s - began_s,
        "weights": weights.phases_rad.tolist(),
    }
    spare = (0, bench.shape[1] - weights.origin.size)  # modes that carry no feature
    arrays = {
        "class": (("class",), np.array(data.classes)),
        **({"batch_error": (("iteration", "particle"), np.array(method.errors))} if method.errors else {}),
        "confusion": (("class", "predicted"), confusion(labels, predicted, len(data.classes))),
        "weights_rad": (("layer", "mode"), weights.phases_rad),
        "feature_origin": (("mode",), np.pad(weights.origin, spare)),
        "feature_rad_per_unit": (("mode",), np.pad(weights.rad_per_unit, spare)),
    }
    result = Result(summary | method.summary, arrays | method.arrays)
    return Trained(result, weights, reader.reference.powers_mw, *_fit_for_realigning(method, reader, seen))


def _fit_for_realigning(method: Method, reader: Reader, seen: Survey) -> tuple[Circuit | None, float]:
    """A swarm's readings are fitted once its weights are final, so the fit has no part in them."""
    if method.fit:
        return method.fit, method.summary["fit_misfit"]
    if method.summary.get("polished") or not is_small(reader.ideal):
        return None, 0.0
    stride = -(-len(seen.powers_mw) // _AFTERWARDS_READINGS)
    survey = reader.reference + seen[::stride]
    fit = identify(reader.ideal, survey, np.random.default_rng(0))  # not the run's, which the next repeat draws from
    share = misfit(fit, survey)
    return (fit, share) if share <= _WORST_MISFIT else (None, 0.0)
