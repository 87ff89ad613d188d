"""Each command that makes a run, as a function: open the bench, record the procedure, score it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..calibration import Calibrations, RingCurves, score_weights
from ..calibration.curves import check_weights
from ..drivers.errors import InputError
from ..lab import Lab, RadarBench, Run, StoredRun
from ..physics.units import Array
from ..procedures.acquire import acquire_inputs
from ..procedures.conv_stack import ConvStack
from ..procedures.datasets import TEST_PER_CLASS, load_dataset
from ..procedures.radar import check_bench, recognise_targets
from ..procedures.rings import measure_curves
from ..procedures.train import check_task, train_by_paper
from ..procedures.weights import apply_weights, check_random_weights

_HARDWARE_TEST_PER_CLASS = 100


def _require(name: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low} to {high:,}, not {value}")


def _require_method(method: str, known: str) -> None:
    if method != known:
        raise InputError(f"the method must be {known}, not {method}")


@contextmanager
def _calibrated_run(lab: Lab, procedure: str, seed: int, **inputs: Any) -> Iterator[tuple[Run, RadarBench, RingCurves]]:
    """A run on the radar bench, with that bench's newest ring calibration, or on a resume with its own."""
    with lab.radar() as bench:
        earlier = lab.to_resume.inputs.get("calibration") if lab.to_resume else None
        made_by, curves = Calibrations(lab.data_dir).latest(bench.fingerprint(), earlier)
        with lab.record(bench, procedure, seed, **inputs, calibration=made_by) as run:
            yield run, bench, curves


def _truths(run: Run, name: str) -> list[Array]:
    """Kept step by step, because the twins of a killed run forget their past."""
    truths = StoredRun(run.path).truths(name)
    return truths if all(truth is not None for truth in truths) else []


def calibrate_rings(lab: Lab, *, method: str = "curves", seed: int = 0) -> StoredRun:
    """Measure and store the map from weights to voltages."""
    _require_method(method, "curves")
    with lab.radar() as bench, lab.record(bench, "calibrate rings", seed, method=method) as run:
        curves, result = measure_curves(run, bench)
        result.summary["calibration"] = Calibrations(lab.data_dir).save(run.id, bench.fingerprint(), curves).name
        run.finish(result)
    return StoredRun(run.path)


def set_weights(
    lab: Lab, weights: Any, *, parked: Any = None, layer: int | None = None, hold: bool = False, seed: int = 0
) -> StoredRun:
    """Apply weights from 0 to 1, as (banks, rings), at the carriers or at a layer's sideband.

    Rings marked in `parked` go off every channel. The heaters stay on afterwards only with `hold`.
    """
    config = lab.radar_config
    weights = np.asarray(weights, float)
    parked = np.zeros(weights.shape, bool) if parked is None else np.asarray(parked, bool)
    check_weights(weights, parked, config.shape)
    if layer is not None:
        _require("the layer", layer, 0, len(config.layers) - 1)
    sideband_ghz = 0.0 if layer is None else config.layers[layer].sideband_ghz
    inputs = {"weights": weights, "parked": parked, "layer": layer, "hold": hold}
    with _calibrated_run(lab, "weights set", seed, **inputs) as (run, bench, curves):
        if twin := bench.twin:
            run.truth = lambda name, time_s: twin.true_weights([time_s], sideband_ghz)[0]
        result = apply_weights(run, bench, curves, weights, parked, sideband_ghz)
        result.summary["held"] = hold
        if truths := _truths(run, "weights"):
            result.summary["true_transmission"] = truths[0].round(4).tolist()
        run.finish(result)
        if hold:
            bench.hold()
    return StoredRun(run.path)


def verify_weights(lab: Lab, *, vectors: int = 200, seed: int = 0) -> StoredRun:
    """Score random weights on the OSA and, on twins, against the hidden truth."""
    _require("vectors", vectors, 1, 2000)
    with _calibrated_run(lab, "weights verify", seed, vectors=vectors) as (run, bench, curves):
        if twin := bench.twin:
            run.truth = lambda name, read: twin.true_weights([read["handed_over_s"]])[0] if name == "lines" else None
        result = check_random_weights(run, bench, curves, vectors)
        if truths := _truths(run, "lines"):
            dims, weights = result.arrays["commanded"]
            by_bank = [truth[:, bank] for bank, truth in enumerate(np.reshape(truths, (-1, *weights.shape)))]
            score = score_weights(curves.commanded(weights), np.stack(by_bank, axis=1), curves.zero, curves.span)
            result.summary["true_accuracy_bits"] = score.bits
            result.arrays["true_weights"] = (dims, score.weights)
        run.finish(result)
    return StoredRun(run.path)


def acquire(lab: Lab, model: ConvStack, inputs: Array, *, seed: int = 0) -> StoredRun:
    """Run inputs, as (inputs, channels, samples), through the model on the chip."""
    if not isinstance(model, ConvStack):
        raise InputError("the model must be a ConvStack: see ConvStack.load and ConvStack.from_torch")
    inputs = model.check_inputs(inputs)
    with _calibrated_run(lab, "acquire", seed, model=model.as_json(), values=inputs) as (run, bench, curves):
        run.finish(acquire_inputs(run, bench, curves, model, inputs))
    return StoredRun(run.path)


def run_radar(lab: Lab, *, scenes: int = 80, seed: int = 0) -> StoredRun:
    """Pretrain, acquire this many scenes of each target, retrain the classifier and validate it."""
    _require("scenes", scenes, 1, 10_000)
    check_bench(lab.radar_config)
    with _calibrated_run(lab, "radar run", seed, scenes=scenes) as (run, bench, curves):
        run.finish(recognise_targets(run, bench, curves, scenes))
    return StoredRun(run.path)


def train(
    lab: Lab,
    dataset: str = "iris",
    *,
    method: str = "paper",
    iterations: int = 25,
    test_rows: int | None = None,
    seed: int = 0,
) -> StoredRun:
    """Train the frequency circuit in situ. The test has 3,000 rows on twins and 300 on hardware."""
    _require_method(method, "paper")
    _require("iterations", iterations, 1, 10_000)
    _require("the seed", seed, 0, 2**63)
    data = load_dataset(dataset, np.random.default_rng([seed, 1]))
    with lab.frequency() as bench:
        if test_rows is None:
            test_rows = len(data.classes) * (TEST_PER_CLASS if bench.simulated else _HARDWARE_TEST_PER_CLASS)
        check_task(bench.config, data, test_rows)
        inputs = {"dataset": dataset, "method": method, "iterations": iterations, "test_rows": test_rows}
        with lab.record(bench, "train", seed, **inputs) as run:
            run.finish(train_by_paper(run, bench, data, iterations, test_rows))
    return StoredRun(run.path)


def resume(lab: Lab, run: str = "last", *, accept_drift: bool = False) -> StoredRun:
    """Continue a run that was stopped or killed. A finished one is returned as it is."""
    if (stored := lab.runs.open(run)).facts["status"] == "finished":
        return stored
    inputs = {key: value for key, value in stored.inputs.items() if key != "calibration"}
    if (procedure := stored.facts["procedure"]) not in _JOBS:
        raise InputError(f"{procedure} is your own procedure: run it again inside `with lab.resuming({stored.id!r}):`")
    if procedure == "acquire":
        inputs = {"model": ConvStack.from_json(inputs["model"]), "inputs": inputs["values"]}
    with lab.resuming(stored.id, accept_drift=accept_drift):
        return _JOBS[procedure](lab, **inputs, seed=stored.facts["seed"])


_JOBS: dict[str, Callable[..., StoredRun]] = {
    "calibrate rings": calibrate_rings,
    "weights set": set_weights,
    "weights verify": verify_weights,
    "acquire": acquire,
    "radar run": run_radar,
    "train": train,
}
