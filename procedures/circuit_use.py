"""A stored circuit at work: new rows, its own test again, and re-alignment after drift."""

import numpy as np

from ..calibration import CalibrationError
from ..calibration.circuit_fit import Survey, draw_settings, find_phases, follow_phases, is_small, misfit, survey_size
from ..calibration.scoring import confusion
from ..drivers.errors import BenchChanged, InputError
from ..lab import FrequencyBench, Result, Run
from ..physics.circuit import wrapped
from ..physics.units import Array
from .circuit_store import Fit, StoredModel
from .guard import guarded
from .train_method import Trial
from .train_readings import PROBES, Reader

_LEAST_READINGS = 16  # of a re-alignment, before its closing check


def classify_rows(run: Run, bench: FrequencyBench, model: StoredModel, rows: Array, labels: Array | None) -> Result:
    with guarded(run):
        reader, change, allowed = _compare(run, bench, model)
        if not allowed:
            advice = "run `lightloop realign`" if model.fit else "train it again"
            raise BenchChanged(f"readings differ by {change:.0%} from those stored with the model; {advice}")
        result = _classify(run, reader, model, "row", rows, labels)
    predicted = result.arrays["class_mw"][1].argmax(axis=1)
    low, high = np.transpose(model.ranges)
    outside = ((rows < low) | (rows > high)).any(axis=1)  # a phase wraps round, so a far row passes for a near one
    result.arrays["outside_training"] = (("row",), outside)
    result.summary |= {"change": change, "rows_outside_training": int(outside.sum())}
    result.summary["predictions"] = [model.label.values[index] for index in predicted]
    return result


def repeat_test(
    run: Run, bench: FrequencyBench, model: StoredModel, rows: Array, labels: Array, after_hours: float
) -> Result:
    """Whatever the bench has done meanwhile, since that is what this is to show."""

    def wait() -> None:
        while (left_s := 3600 * after_hours - run.bench_s) > 1e-3:
            bench.clock.sleep(min(left_s, 3600))
            run.event("waited", f"{run.bench_s / 3600:.1f} h")  # so that a resume waits only for the rest

    run.stage("Waiting", 1)
    run.step("wait", wait)
    with guarded(run):
        reader, change, _ = _compare(run, bench, model)
        result = _classify(run, reader, model, "test", rows, labels)
    result.summary["change"] = change
    return result


def realign_weights(run: Run, bench: FrequencyBench, model: StoredModel) -> tuple[StoredModel, Result]:
    """Path phases add to the weights, so whatever they have gained is taken off the weights."""
    assert model.fit
    with guarded(run, CalibrationError):
        reader, change, _ = _compare(run, bench, model)
        before, survey = model.fit.circuit(reader.ideal), reader.reference
        allowed = 1.5 * model.fit.misfit + 0.03

        def more(count: int) -> Survey:
            run.stage("Re-aligning", count)
            phases_rad, passed = draw_settings(before, count, run.rng)
            return reader.take(Trial("survey", phases_rad, passed=passed))

        survey += more(max(_LEAST_READINGS, before.path_rad.size // 2) - PROBES)
        now = follow_phases(before, survey)
        # After a new lock they may be anywhere. A small circuit shows that in the same readings.
        if misfit(now, survey) > allowed and not is_small(before):
            survey += more(survey_size(before))
        if misfit(now, survey) > allowed or is_small(before):
            far = follow_phases(find_phases(now, survey, run.rng), survey)
            now = far if misfit(far, survey) < 0.9 * misfit(now, survey) else now
        reader.checkpoint(closing=True)
        if (share := misfit(now, survey)) > allowed:
            found = f"readings differ from the best fit by {share:.0%}, and differed by {model.fit.misfit:.0%}"
            raise CalibrationError(f"more than the path phases has changed: {found}; train the circuit again")
    moved_rad = wrapped(now.path_rad - before.path_rad)
    moved_rad = wrapped(moved_rad - np.angle(np.exp(1j * moved_rad).sum(axis=1, keepdims=True)))
    weights_rad = ((model.weights.phases_rad - moved_rad) % (2 * np.pi)).tolist()
    changes = {"run": run.id, "weights_rad": weights_rad, "reference_mw": reader.reference.powers_mw.tolist()}
    summary = {
        "model": model.run,
        "readings": len(survey.powers_mw) - PROBES + reader.readings,
        "change": change,
        "moved_rms_rad": float(np.sqrt(np.mean(moved_rad**2))),
        "fit_misfit": share,
        "weights": weights_rad,
    }
    aligned = model.model_copy(update=changes | {"fit": Fit.of(now, model.fit.misfit)})
    return aligned, Result(summary, {"moved_rad": (("layer", "mode"), moved_rad)})


def require_outputs(bench: FrequencyBench, model: StoredModel) -> None:
    if len(model.reference_mw[0]) not in (len(bench.outputs), len(model.label.values)):
        raise InputError(f"the model {model.run} is damaged: reference_mw does not have this circuit's outputs")


def require_fit(model: StoredModel) -> None:
    if not model.fit:
        why = "its readings gave no fit of the circuit's equations"
        raise InputError(f"the model {model.run} cannot be re-aligned, since {why}; train it again")


def _compare(run: Run, bench: FrequencyBench, model: StoredModel) -> tuple[Reader, float, bool]:
    reader = Reader(run, bench, every_mode=len(model.reference_mw[0]) == len(bench.outputs))
    return reader, *reader.change_since(np.array(model.reference_mw))


def _classify(run: Run, reader: Reader, model: StoredModel, name: str, rows: Array, labels: Array | None) -> Result:
    run.stage("Classifying", len(rows))
    powers_mw, classes = reader.classify(name, model.weights, rows, labels), model.label.values
    result = Result(
        {"model": model.run, "rows": len(rows), "readings": len(rows) + reader.readings},
        {"class": (("class",), np.array(classes)), "class_mw": (("row", "class"), powers_mw)},
    )
    if labels is not None:
        predicted = powers_mw.argmax(axis=1)
        result.summary["test_accuracy" if name == "test" else "accuracy"] = float(np.mean(predicted == labels))
        result.arrays["confusion"] = (("class", "predicted"), confusion(labels, predicted, len(classes)))
    return result
