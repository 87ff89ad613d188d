"""Stored models at work, the stability log, and the modulators' drives."""

import csv
import json
import shutil

import numpy as np
import pytest
from conftest import result_of, write_lab
from test_resume import figures, interrupt
from typer.testing import CliRunner

from lightloop.app import jobs, train_jobs
from lightloop.app.cli import cli
from lightloop.app.report import write_report
from lightloop.calibration import CalibrationError
from lightloop.drivers.errors import BenchChanged, InputError
from lightloop.lab import Lab, Run

NAMES = ("=1+1", r"$\oops$")  # a formula to a spreadsheet, and bad mathematics to a plot


def fruit(count, seed):
    rng, kind = np.random.default_rng(seed), np.arange(count) % 2
    return {
        "mass": rng.normal(150 + 60 * kind, 10),
        "label": [NAMES[each] for each in kind],
        "skin": rng.choice(["rough", "smooth"], count),
    }


def write_table(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def relock(lab):
    with lab.frequency() as bench:
        bench.awg.write(":ABOR")


@pytest.fixture(scope="module")
def trained_folder(tmp_path_factory):
    path = write_lab(tmp_path_factory.mktemp("trained"))
    jobs.train(Lab(path), fruit(200, 0), method="model")
    return path.parent


@pytest.fixture
def trained(trained_folder, tmp_path):
    shutil.copytree(trained_folder, tmp_path, dirs_exist_ok=True)
    return Lab(tmp_path / "lab.yaml")


def test_new_rows_are_classified_from_the_command_line_and_names_stay_text(trained, tmp_path):
    write_table(tmp_path / "new.csv", {"Skin": ["Rough", "smooth"], "MASS": [145, 215]})
    assert result_of("classify", "new.csv", "--out", "out.csv", cwd=tmp_path)["predictions"] == list(NAMES)
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row[1] for row in rows] == ["class", "'=1+1", NAMES[1]]
    assert not any(cell.startswith("=") for row in rows for cell in row)
    found = train_jobs.classify(trained, [[215, "rough"], [1e30, "rough"]]).summary
    assert (found["predictions"][0], found["rows_outside_training"]) == (NAMES[1], 1)
    runs = [trained.runs.open(run) for run in trained.runs.ids()]
    assert write_report(runs, tmp_path / "report.html").read_text().count("<figure>") == 3


def test_a_model_is_refused_after_a_new_lock_until_it_is_realigned(trained, tmp_path):
    kept = train_jobs.retest(trained, after_hours=8)
    assert kept.summary["test_accuracy"] >= kept.summary["first_accuracy"] - 0.05 > 0.9
    assert kept.summary["bench_seconds"] > 8 * 3600
    relock(trained)
    with pytest.raises(BenchChanged, match="lightloop realign"):
        train_jobs.classify(trained, fruit(40, 1))
    assert train_jobs.retest(trained, test_rows=2).summary["change"] > 0.3
    aligned = train_jobs.realign(trained)
    assert aligned.summary["readings"] == 24
    after = train_jobs.classify(trained, fruit(40, 1)).summary
    assert (after["model"], after["accuracy"] > 0.94) == (aligned.id, True)
    assert write_report([kept, aligned], tmp_path / "report.html").read_text().count("<figure>") == 2


def test_a_resume_from_another_folder_writes_the_predictions(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    interrupt(trained.path, lambda lab: jobs.classify(lab, fruit(6, 1), out="out.csv"), 11)
    assert not (tmp_path / "out.csv").exists()
    monkeypatch.chdir(trained.data_dir)
    predictions = jobs.resume(trained).summary["predictions"]
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["class"].lstrip("'") for row in rows] == predictions == list(NAMES) * 3


def test_a_resumed_retest_waits_only_for_the_rest(trained, monkeypatch):
    def now_h():
        with trained.frequency() as bench:
            return bench.clock.now() / 3600

    def event(run, kind, text):
        if text == "6.0 h":
            raise KeyboardInterrupt
        store(run, kind, text)

    store, began_h = Run.event, now_h()
    with monkeypatch.context() as patch:
        patch.setattr(Run, "event", event)
        with pytest.raises(KeyboardInterrupt):
            jobs.retest(trained, after_hours=8, test_rows=2)
    assert jobs.resume(trained).summary["bench_seconds"] > 8 * 3600
    assert now_h() - began_h == pytest.approx(9, abs=0.1)  # the hour that was cut short is waited again


def test_a_renamed_copy_is_found_by_name_and_is_never_the_last(trained):
    (path,) = (trained.data_dir / "models").iterdir()
    shutil.copy(path, path.with_stem("best"))
    aligned = train_jobs.realign(trained, "best")
    assert train_jobs.classify(trained, fruit(2, 1)).summary["model"] == aligned.id


@pytest.mark.parametrize("out", ["model.json", "lab.yaml", "new.csv/out.csv"])
def test_predictions_that_cannot_be_written_safely_start_no_run(trained, tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    shutil.copy(next((trained.data_dir / "models").iterdir()), "model.json")
    write_table(tmp_path / "new.csv", fruit(2, 1))
    assert CliRunner().invoke(cli, ["classify", "new.csv", "--model", "model.json", "--out", out]).exit_code
    assert len(trained.runs.ids()) == 1


def test_a_circuit_whose_outputs_are_all_classes_is_realigned_with_modes_blocked(make_lab):
    thz = [round(193.449 + 0.034 * n, 3) for n in range(-1, 9)]
    lab = make_lab({"frequency.inputs_thz": thz[1:-1], "frequency.classes_thz": thz})
    jobs.train(lab, {"x": range(50), "label": np.arange(50) // 5}, method="model", test_rows=1)
    assert train_jobs.realign(lab).summary["moved_rms_rad"] < 0.1


def test_a_swarms_model_is_realigned_too(lab):
    first = jobs.train(lab, iterations=2, test_rows=45).summary["test_accuracy"]
    relock(lab)
    train_jobs.realign(lab)
    assert train_jobs.retest(lab).summary["test_accuracy"] == pytest.approx(first, abs=0.12)


def test_a_model_of_another_bench_or_a_damaged_one_starts_no_run(trained, tmp_path):
    with pytest.raises(CalibrationError, match="another bench: it has filter_serials"):
        train_jobs.classify(Lab(trained.path, sim_seed=1), fruit(2, 1))
    (path,) = (trained.data_dir / "models").iterdir()
    for change, message in (
        ({"version": 2}, "newer lightloop"),
        ({"origin": [1]}, "damaged"),
        ({"label": {"name": "kind", "values": list("abcd")}}, "damaged"),
        ({"reference_mw": [[1, 2, 3]] * 8, "fit": None}, "damaged"),
        ({"fit": None}, "no fit"),
    ):
        (tmp_path / "other.json").write_text(json.dumps(json.loads(path.read_text()) | change))
        with pytest.raises(InputError, match=message):
            train_jobs.realign(trained, tmp_path / "other.json")
    with pytest.raises(InputError, match="at most max_vpp"):
        train_jobs.realign(trained, json.loads(path.read_text()) | {"drives_vpp": [0.7, 0.5]})
    assert len(trained.runs.ids()) == 1


@pytest.mark.parametrize("name", ["model", "pso", "classify", "realign", "retest", "stability", "equalise"])
def test_each_procedure_resumes_without_its_files(trained, tmp_path, name):
    path, table = write_lab(tmp_path, {"simulation.noise": False}), write_table(tmp_path / "t.csv", fruit(30, 2))
    job = {
        "model": lambda lab: jobs.train(lab, table, method="model", extend=True),
        "pso": lambda lab: jobs.train(lab, table, iterations=1),
        "classify": lambda lab: train_jobs.classify(lab, table),
        "realign": lambda lab: train_jobs.realign(lab, trained.runs.ids()[0]),
        "retest": train_jobs.retest,
        "stability": lambda lab: train_jobs.stability(lab, hours=1, readings=20),
        "equalise": train_jobs.equalise_modulators,
    }[name]
    unbroken = job(Lab(path))
    interrupt(path, job, 35 if name == "model" else 14)
    table.unlink()
    shutil.rmtree(trained.data_dir / "models")
    resumed = jobs.resume(Lab(path))
    assert resumed.step_count() == unbroken.step_count()
    assert figures(resumed) == figures(unbroken)


def test_the_stability_log_tells_drift_from_noise(make_lab, tmp_path):
    def log(drift_rad):
        lab = make_lab({"simulation.frequency.drift_rad_in_an_hour": drift_rad})
        return train_jobs.stability(lab, hours=8, readings=60)

    still, drifting = log(0), log(0.4)
    assert still.arrays["hour"] == pytest.approx(np.linspace(0, 8, 60), abs=0.01)
    assert still.summary["largest_change"] < still.summary["repeat_noise"] < drifting.summary["largest_change"] / 3
    assert "<figure>" in write_report([still], tmp_path / "report.html").read_text()


def test_equalised_drives_are_the_closed_forms_keep_the_lock_and_are_used(make_lab, tmp_path):
    lab = make_lab({"simulation.frequency": {"v_pi": 0.44, "v_pi_spread": 0}, "frequency.max_vpp": 0.55})
    before = jobs.train(lab, fruit(30, 0), iterations=1)
    run = train_jobs.equalise_modulators(lab)
    assert run.summary["drives_vpp"] == pytest.approx([2 * 1.4347 * 0.44 / np.pi] * 2, rel=0.01)
    assert max(step.inputs["drives_vpp"].max() for step in run.steps()) == 0.55
    assert train_jobs.retest(lab).summary["change"] < 0.2  # the same path phases, at the model's own drives
    after = jobs.train(lab, fruit(30, 0), iterations=1)
    assert ("drives_vpp" in before.inputs, after.inputs["drives_vpp"]) == (False, run.summary["drives_vpp"])
    assert "<figure>" in write_report([run], tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("v_pi", "message"), [(0.8, r"needs about 0\.7\d* Vpp.* to 0\.6"), (100, "do not follow")])
def test_a_drive_out_of_reach_is_refused_and_not_clipped(make_lab, v_pi, message):
    lab = make_lab({"simulation.frequency": {"v_pi": v_pi, "v_pi_spread": 0}})
    with pytest.raises(CalibrationError, match=message):
        train_jobs.equalise_modulators(lab)
    assert not (lab.data_dir / "calibrations").exists()
