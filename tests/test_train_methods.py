"""The circuit's equations, their fit, and the methods, on twins and on a bench made of equations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import jv

from lightloop.app import jobs
from lightloop.app.report import write_report
from lightloop.calibration.circuit_fit import Survey, draw_settings, follow_phases, identify, misfit, survey_size
from lightloop.drivers.errors import BenchChanged
from lightloop.physics.circuit import EQUAL_DRIVE, Circuit, wrapped
from lightloop.procedures.datasets import load_dataset
from lightloop.procedures.train import METHODS
from lightloop.procedures.train_method import Task


def hidden_circuit(modes, layers, rng):
    outputs = np.array([0, 2, 1, -1, *range(3, modes + 1)])
    ideal = Circuit.ideal(np.arange(modes), outputs, layers)
    errors = {"amplitude": rng.uniform(0.85, 1.15, modes), "drive": ideal.drive * rng.uniform(0.93, 1.07, layers)}
    return ideal, replace(ideal, path_rad=rng.uniform(0, 2 * np.pi, (layers, modes)), floor=0.003, **errors)


def test_two_modes_interfere_as_the_closed_form_says():
    angle = np.linspace(0, 2 * np.pi, 9)
    powers = Circuit.ideal(np.arange(2), np.arange(2), 1).powers(np.c_[0 * angle, angle][:, None])
    assert jv(0, EQUAL_DRIVE) == pytest.approx(jv(1, EQUAL_DRIVE), abs=1e-4)
    assert powers == pytest.approx(2 * jv(0, EQUAL_DRIVE) ** 2 * np.c_[1 - np.cos(angle), 1 + np.cos(angle)], abs=1e-4)


def test_two_modulators_in_phase_add_their_drives():
    comb = np.arange(-12, 13)
    passed = np.array([comb == 0, comb == comb])
    powers = Circuit.ideal(comb, comb, 2).powers(np.zeros(passed.shape), passed)
    assert powers == pytest.approx(jv(comb, 2 * EQUAL_DRIVE) ** 2, abs=1e-9)


def test_the_slopes_are_those_of_the_powers(rng):
    _, circuit = hidden_circuit(5, 3, rng)
    phases, nudge, pull = rng.uniform(0, 6, (4, 3, 5)), 1e-6 * rng.normal(size=(4, 3, 5)), rng.normal(size=(4, 7))
    change = np.sum(pull * (circuit.powers(phases + nudge) - circuit.powers(phases - nudge))) / 2
    assert np.sum(circuit.with_slopes(phases)[1](pull) * nudge) == pytest.approx(change, rel=1e-6)


@pytest.mark.parametrize(("modes", "layers"), [(4, 2), (16, 4)])
def test_a_fit_finds_the_path_phases_and_drives(rng, modes, layers):
    ideal, true = hidden_circuit(modes, layers, rng)
    phases, passed = draw_settings(ideal, survey_size(ideal), rng)
    survey = Survey(phases, passed, 1e-3 * true.powers(phases, passed))
    fit = identify(ideal, survey, rng)
    assert np.abs(wrapped(np.diff(fit.path_rad - true.path_rad))).max() < 0.02
    assert fit.drive == pytest.approx(true.drive, rel=0.01)
    assert fit.amplitude / fit.amplitude.mean() == pytest.approx(true.amplitude / true.amplitude.mean(), abs=0.02)
    assert misfit(fit, survey) < 0.01

    drifted = replace(true, path_rad=true.path_rad + rng.normal(0, 0.3, (layers, modes)))
    followed = follow_phases(fit, Survey(phases, passed, 0.7e-3 * drifted.powers(phases, passed)))
    assert np.abs(wrapped(np.diff(followed.path_rad - drifted.path_rad))).max() < 0.03


def test_the_swarm_nears_the_linear_classifier_within_its_budget_and_asks_no_more_when_converged(rng):
    data = load_dataset("iris", rng)

    def trained(iterations):
        ideal, true = hidden_circuit(4, 2, rng)
        method, readings = METHODS["pso"](Task(ideal, data.training, iterations, rng)), 0

        def read(phases):
            return true.powers(phases + rng.normal(0, 0.08, phases.shape))

        while trial := method.ask():
            assert method.ask() is trial  # until it is told
            method.tell(Survey.unblocked(trial.phases_rad, read(trial.phases_rad)))
            readings += len(trial.phases_rad)
        right = read(method.best.encode(data.test))[:, :3].argmax(axis=1) == data.test_labels
        return right.mean(), readings, method.summary["converged"]

    accuracies, counts, _ = zip(*(trained(25) for _ in range(5)), strict=True)
    assert max(counts) + 8 * (1 + max(counts) // 384) <= 4800
    assert np.median(accuracies) > 0.942  # 3.9 points under the linear classifier
    _, readings, converged = trained(1000)
    assert converged
    assert readings < 20_000


@pytest.mark.parametrize("dataset", ["iris", "penguins"])
def test_the_model_needs_48_sweeps_in_all(lab, dataset):
    run = jobs.train(lab, dataset, method="model", test_rows=240)
    names = [step.name for step in run.steps()]
    sweeps = [name for name in names[: names.index("test")] if name not in ("fit", "design", "verdict")]
    assert run.summary["readings"] == len(sweeps) == 48
    assert not run.summary["polished"]
    assert run.summary["test_accuracy"] > 0.94  # the paper's recipe gives about 0.83
    assert len(run.summary.get("inputs_thz", [])) == (5 if dataset == "penguins" else 0)
    # The optics classify: a test row only shifts the first filter's phases, and the brightest mode is taken.
    tests = list(run.steps("test"))
    assert np.ptp([step.inputs["phases_rad"][1] for step in tests], axis=0).max() == 0
    assert np.mean([step.value.argmax() == step.inputs["label"] for step in tests]) == run.summary["test_accuracy"]


def test_the_model_notices_a_bench_that_its_equations_do_not_describe_and_recovers(make_lab, tmp_path):
    lab = make_lab({"simulation.frequency.second_harmonic_dbc": -4})
    run = jobs.train(lab, method="model", iterations=10, test_rows=150)
    found = run.summary
    assert found["polished"]
    assert found["check_misfit"] > 3 * found["repeat_noise"]
    assert found["test_accuracy"] > max(0.88, found["unpolished_batch_accuracy"] + 0.1)
    assert write_report([run], tmp_path / "report.html").read_text().count("<figure>") == 2


def test_the_model_takes_a_lost_lock_for_what_it_is(make_lab):
    lab = make_lab({"simulation.faults": [{"kind": "lost_lock", "at_s": 30, "for_s": 2}]})
    with pytest.raises(BenchChanged, match="locked anew"):
        jobs.train(lab, method="model", test_rows=3)
    assert lab.runs.open().step_count() == 0
    assert jobs.resume(make_lab()).summary["readings"] == 48


def test_repeats_keep_the_median_and_count_every_reading(lab, tmp_path):
    run = jobs.train(lab, iterations=1, repeats=3, test_rows=30, baselines=True)
    found, names = run.summary, [step.name for step in run.steps()]
    right = [step.value.argmax() == step.inputs["label"] for step in run.steps("test")]
    assert found["repeat_accuracy"] == np.reshape(right, (3, 30)).mean(axis=1).tolist()
    assert (found["method"], found["test_accuracy"]) == ("pso", np.median(found["repeat_accuracy"]))
    assert found["readings"] == names.count("reading") + 3 * 8
    assert min(found["torch_linear_accuracy"], found["torch_deep_accuracy"]) > 0.9
    assert write_report([run], tmp_path / "report.html").read_text().count("<figure>") == 2
