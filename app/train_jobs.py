"""The frequency bench's commands, as functions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..calibration import Calibrations
from ..drivers.errors import InputError
from ..lab import FrequencyBench, Lab, StoredRun
from ..physics.units import Array
from ..procedures.circuit_drives import equalise, sweep_vpp
from ..procedures.circuit_stability import log_stability
from ..procedures.circuit_store import Fit, StoredModel, find_model, first_that_fits
from ..procedures.circuit_use import classify_rows, realign_weights, repeat_test, require_fit, require_outputs
from ..procedures.train import METHODS, train_circuit
from ..procedures.train_table import unlabelled
from .arguments import require, require_choice
from .train_predictions import writable, write_predictions
from .train_tables import as_records
from .train_task import build_data, count_test_rows, input_modes, name_data

ModelName = str | Path | dict[str, Any]  # a run's id, `last`, a file, or the model itself as a run stores it
_MOST_HOURS = 1000


def train(
    lab: Lab,
    dataset: Any = "iris",
    *,
    method: str = "pso",
    iterations: int = 25,
    test_rows: int | None = None,
    repeats: int = 1,
    baselines: bool = False,
    label: str | int | None = None,
    ignore: str | int | Sequence[str | int] = (),
    drop_incomplete: bool = False,
    extend: bool = False,
    seed: int = 0,
) -> StoredRun:
    """Train the frequency circuit in situ on iris, penguins or a table, and store the model under the run's id."""
    require_choice("the method", method, *METHODS)
    require("iterations", iterations, 1, 10_000)
    require("repeats", repeats, 1, 100)
    require("the seed", seed, 0, 2**63)
    inputs = name_data(dataset, label, ignore, drop_incomplete, extend)
    inputs |= {"method": method, "iterations": iterations, "test_rows": test_rows}
    inputs |= ({"repeats": repeats} if repeats > 1 else {}) | ({"baselines": True} if baselines else {})
    return _train(lab, **inputs, seed=seed)


def _train(lab: Lab, *, seed: int, **inputs: Any) -> StoredRun:
    data, built_in = build_data(inputs, seed), "table" not in inputs
    with lab.frequency() as bench:
        fingerprint, configured_thz = bench.fingerprint(), list(bench.config.inputs_thz)
        inputs["test_rows"] = test_rows = count_test_rows(data, inputs["test_rows"], built_in, bench.simulated)
        inputs |= _equalised(lab, bench)
        modes_thz = input_modes(bench.config, data, built_in)
        bench.adapt(modes_thz, len(data.classes), inputs.get("drives_vpp"))
        with lab.record(bench, "train", seed, **inputs) as run:
            method, iterations, repeats = inputs["method"], inputs["iterations"], inputs.get("repeats", 1)
            trained = train_circuit(run, bench, data, method, iterations, test_rows, repeats)
            summary, weights = trained.result.summary, trained.weights
            summary |= {"inputs_thz": modes_thz} if modes_thz != configured_thz else {}
            summary |= {"drives_vpp": inputs["drives_vpp"]} if "drives_vpp" in inputs else {}
            if not built_in:
                summary |= {"label": data.label.name, "classes": list(data.classes)}
                summary |= {"columns": [item.name for item in data.columns], "dropped_rows": inputs["table"]["dropped"]}
            if inputs.get("baselines"):
                from ..procedures.train_baselines import torch_predictions

                rows, labels = data.test_set(test_rows)
                for key, deep in (("torch_linear_accuracy", False), ("torch_deep_accuracy", True)):
                    summary[key] = float(np.mean(torch_predictions(data.training, rows, deep, seed) == labels))
            StoredModel(
                run=run.id,
                trained_by=run.id,
                bench=fingerprint,
                inputs_thz=modes_thz,
                drives_vpp=[layer.drive_vpp for layer in bench.config.layers],
                columns=data.columns,
                label=data.label,
                weights_rad=weights.phases_rad.tolist(),
                origin=weights.origin.tolist(),
                rad_per_unit=weights.rad_per_unit.tolist(),
                ranges=np.c_[data.training.min(axis=(0, 1)), data.training.max(axis=(0, 1))].tolist(),
                reference_mw=trained.reference_mw.tolist(),
                fit=Fit.of(trained.fit, trained.misfit) if trained.fit else None,
            ).save(_models(lab))
            run.finish(trained.result)
    return StoredRun(run.path)


def classify(
    lab: Lab, rows: Any, *, model: ModelName = "last", out: str | Path | None = None, seed: int = 0
) -> StoredRun:
    """Classify new rows on the bench: a table file, a dict or DataFrame of columns, or rows in the model's order.

    The predictions also go to the CSV file `out`.
    """
    records = as_records(rows)
    path = None if out is None else str(writable(Path(out), rows, model, lab.path))
    with _with_model(lab, model) as (bench, stored):
        return _record_rows(lab, bench, stored, *unlabelled(records, stored.columns, stored.label), path, seed)


def _resume_classify(
    lab: Lab, *, model: ModelName, features: Array, labels: Array | None, out: str | None = None, seed: int
) -> StoredRun:
    with _with_model(lab, model) as (bench, stored):
        return _record_rows(lab, bench, stored, features, labels, out, seed)


def _record_rows(
    lab: Lab, bench: FrequencyBench, model: StoredModel, rows: Array, labels: Array | None, out: str | None, seed: int
) -> StoredRun:
    with lab.record(bench, "classify", seed, model=model.model_dump(), features=rows, labels=labels, out=out) as run:
        result = classify_rows(run, bench, model, rows, labels)
        if out:  # before the finish, so that a resume writes a file that was open elsewhere
            write_predictions(result, Path(out))
        run.finish(result)
    return StoredRun(run.path)


def realign(lab: Lab, model: ModelName = "last", *, seed: int = 0) -> StoredRun:
    """Measure how the path phases have moved, and store the model again with that corrected."""
    with _with_model(lab, model) as (bench, stored):
        require_fit(stored)
        with lab.record(bench, "realign", seed, model=stored.model_dump()) as run:
            aligned, result = realign_weights(run, bench, stored)
            aligned.save(_models(lab))
            run.finish(result)
    return StoredRun(run.path)


def retest(
    lab: Lab, model: ModelName = "last", *, after_hours: float = 0.0, test_rows: int | None = None, seed: int = 0
) -> StoredRun:
    """Load stored weights again, and repeat the test of the run that trained them."""
    if not 0 <= after_hours <= _MOST_HOURS:
        raise InputError(f"the wait must be from 0 to {_MOST_HOURS:,} hours, not {after_hours}")
    with _with_model(lab, model) as (bench, stored):
        first = lab.runs.open(stored.trained_by)
        if first.facts["status"] != "finished":
            raise InputError(f"run {first.id} did not finish; `lightloop resume {first.id}` completes it")
        data, asked = build_data(first.inputs, first.facts["seed"]), first.inputs["test_rows"]
        count = count_test_rows(data, asked if test_rows is None else test_rows, "table" not in first.inputs, True)
        inputs: dict[str, Any] = {"model": stored.model_dump(), "after_hours": after_hours, "test_rows": count}
        with lab.record(bench, "retest", seed, **inputs) as run:
            result = repeat_test(run, bench, stored, *data.test_set(count), after_hours)
            result.summary["first_accuracy"] = first.summary["test_accuracy"]
            result.arrays["first_confusion"] = (("class", "predicted"), first.arrays["confusion"])
            run.finish(result)
    return StoredRun(run.path)


def stability(lab: Lab, *, hours: float = 32.0, readings: int = 385, seed: int = 0) -> StoredRun:
    """Leave one random setting in the filters, and log every mode's power at even intervals."""
    if not 0 < hours <= _MOST_HOURS:
        raise InputError(f"hours must be above 0 and at most {_MOST_HOURS:,}, not {hours}")
    require("readings", readings, 10, 100_000)
    with lab.frequency() as bench:
        inputs: dict[str, Any] = {"hours": hours, "readings": readings} | _equalised(lab, bench)
        bench.adapt(drives_vpp=inputs.get("drives_vpp"))
        with lab.record(bench, "stability", seed, **inputs) as run:
            run.finish(log_stability(run, bench, hours, readings))
    return StoredRun(run.path)


def equalise_modulators(lab: Lab, *, seed: int = 0) -> StoredRun:
    """Find and store each modulator's drive for equal carrier and first sidebands. Later training uses it."""
    with lab.frequency() as bench:
        fingerprint = bench.fingerprint()
        sweep_vpp(bench.config)  # refuses before a run is made
        with lab.record(bench, "equalise modulators", seed) as run:
            result = equalise(run, bench)
            saved = Calibrations(lab.data_dir).save_part("drives", run.id, fingerprint, result.summary["drives_vpp"])
            result.summary["calibration"] = saved.name
            run.finish(result)
    return StoredRun(run.path)


def _equalised(lab: Lab, bench: FrequencyBench) -> dict[str, Any]:
    """The input for this bench's newest equalised drives, if it has any; on a resume, the run's own."""
    if lab.to_resume:
        drives_vpp = lab.to_resume.inputs.get("drives_vpp")
    else:
        drives_vpp = Calibrations(lab.data_dir).latest_part("drives", bench.fingerprint())
    if drives_vpp and max(drives_vpp) > (limit := bench.config.max_vpp):
        advice = "raise it, or remove calibrations/drives-*.json to use drive_vpp"
        raise InputError(
            f"the equalised drive of {max(drives_vpp):g} Vpp is over frequency.max_vpp, {limit:g}; {advice}"
        )
    return {"drives_vpp": drives_vpp} if drives_vpp else {}


@contextmanager
def _with_model(lab: Lab, name: ModelName) -> Iterator[tuple[FrequencyBench, StoredModel]]:
    with lab.frequency() as bench:
        if isinstance(name, dict):
            model = first_that_fits([StoredModel.model_validate(name)], bench.fingerprint())
        else:
            model = find_model(_models(lab), name, bench.fingerprint())
        bench.adapt(model.inputs_thz, len(model.label.values), model.drives_vpp)
        require_outputs(bench, model)
        yield bench, model


def _models(lab: Lab) -> Path:
    return lab.data_dir / "models"


TRAIN_JOBS: dict[str, Callable[..., StoredRun]] = {
    "train": _train,
    "classify": _resume_classify,
    "realign": realign,
    "retest": retest,
    "stability": lambda lab, drives_vpp=None, **inputs: stability(lab, **inputs),
    "equalise modulators": equalise_modulators,
}
