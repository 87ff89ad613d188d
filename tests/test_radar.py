"""The radar study's steps on the bench."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from conftest import write_lab
from typer.testing import CliRunner

from lightloop.app import jobs, radar_jobs
from lightloop.app.cli import cli
from lightloop.app.plots import PLOTS
from lightloop.app.report import write_report
from lightloop.drivers import InputError
from lightloop.lab import Lab, StoredRun

QUICK = {"echoes": 100, "epochs": 1, "transfer_epochs": 2}
WEDGE = [[-0.3, -0.2], [0.3, 0.0], [-0.3, 0.2]]


class Stop(Exception):
    pass


class StopAt:
    """A watcher that stops a run some steps into a stage."""

    def __init__(self, label, steps):
        self.label, self.steps, self.counting = label, steps, False

    def stage(self, label, steps):
        self.counting = label == self.label

    def advance(self):
        self.steps -= self.counting
        if self.steps < 0:
            raise Stop

    def pause(self):
        pass


def stopped(lab, job, label, steps, **options):
    lab.watcher = StopAt(label, steps)
    with pytest.raises(Stop):
        job(lab, **options)
    lab.watcher = None
    return lab.runs.open("last")


def placed(run):
    return [request.values for request in run.requests() if request.action == "target"]


def test_each_scene_is_placed_once_and_test_scenes_come_last(calibrated):
    run = jobs.run_radar(calibrated, scenes=3, test_scenes=5, layers=3, **QUICK)
    assert "".join(values["target"] for values in placed(run)).replace("reflector", "") == "IIIMMMLLLCCC" + "IIMLC"
    assert run.arrays["confusion_after"].sum() == run.arrays["validation"][:12].sum() == 4
    assert run.arrays["test_confusion_after"].sum() == run.arrays["test"][12:].sum() == 5
    assert run.dataset()["measured_2"].shape == (17, 4, 5)
    layers = run.facts["model"]["layers"]
    assert [(np.shape(layer["weight"]), layer["stride"]) for layer in layers] == [((4, n, 3), 2) for n in (2, 4, 4)]
    assert len(list(PLOTS["radar run"](run))) == 6


def test_the_steps_hand_on_their_runs_and_recognise_fresh_scenes(calibrated):
    def command(*arguments):
        done = CliRunner().invoke(cli, ["radar", *map(str, arguments), "--lab", str(calibrated.path), "--json"])
        assert done.exit_code == 0, done.exception
        return json.loads(done.stdout)

    pretrained = command("pretrain", "--echoes", 20_000, "--epochs", 5)
    acquired = command("acquire", "--scenes", 4)
    transferred = command("transfer", "--epochs", 10)
    held_out, fresh = command("evaluate"), command("evaluate", "--test-scenes", 40)
    sources = [step["source"] for step in (acquired, transferred, held_out, fresh)]
    assert sources == [step["run"] for step in (pretrained, acquired, transferred, transferred)]
    assert (held_out["scored_scenes"], held_out["captures"], held_out["bench_seconds"]) == (5, 0, 0)
    assert fresh["scored_scenes"] == 40
    assert fresh["accuracy_after"] >= 0.85

    runs = [calibrated.runs.open(step["run"]) for step in (acquired, transferred, held_out, fresh)]
    assert not np.allclose(runs[1].arrays["scores_after"], runs[1].arrays["scores_before"], atol=1e-3)
    for when in ("before", "after"):  # from the stored arrays alone
        assert runs[2].arrays[f"scores_{when}"] == pytest.approx(runs[1].arrays[f"scores_{when}"], abs=1e-4)
    assert np.isin(runs[3].arrays["angle_deg"], runs[0].arrays["angle_deg"]).mean() < 0.1
    assert [len(list(PLOTS[run.facts["procedure"]](run))) for run in runs] == [1, 3, 2, 3]


def test_an_outline_of_ones_own_reaches_the_bench_and_its_name_stays_text(calibrated, tmp_path):
    name, tiny = r"a $\wedge^$", [[0, -0.03], [0, 0.03]]
    run = jobs.run_radar(calibrated, scenes=3, targets=[(name, WEDGE), ("I", tiny)], **QUICK)
    assert {values["target"]: values.get("outline_m") for values in placed(run)} == {
        "reflector": None,
        name: WEDGE,
        "I": tiny,
    }
    energy = np.abs(run.arrays["measured_0"]).sum(axis=(1, 2))
    assert energy[:3].mean() > 1.5 * energy[3:].mean()
    assert name in write_report([run], tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_stopped_run_resumes_with_its_own_method_and_targets(calibrated, tmp_path_factory):
    other = shutil.copytree(calibrated.path.parent, tmp_path_factory.mktemp("whole"), dirs_exist_ok=True)
    options = {"scenes": 2, "test_scenes": 2, "targets": ["C", ("wedge", WEDGE)], "seed": 3} | QUICK
    whole = jobs.run_radar(Lab(other / "lab.yaml"), **options)
    first = stopped(calibrated, jobs.run_radar, "Transfer learning", 1, **options)
    resumed = jobs.resume(calibrated)
    assert (resumed.id, resumed.summary["method"]) == (first.id, "robust")
    assert resumed.step_count() == first.step_count()
    for name in ("scores_after", "pretraining_curve", "validation"):
        assert resumed.arrays[name] == pytest.approx(whole.arrays[name])


def test_a_transfer_is_real_if_its_scenes_were(calibrated):
    run = jobs.run_radar(calibrated, scenes=1, **QUICK)
    assert radar_jobs.transfer(calibrated, epochs=1).summary["simulated"]
    with closing(sqlite3.connect(run.path)) as db, db:
        db.execute("UPDATE facts SET value = 'false' WHERE key = 'simulated'")
    assert not radar_jobs.transfer(calibrated, epochs=1).summary["simulated"]
    assert not radar_jobs.evaluate(calibrated).summary["simulated"]
    assert radar_jobs.analog(calibrated, test_scenes=4, epochs=1).summary["simulated"]


def test_kernels_for_another_pulse_are_refused(lab, tmp_path):
    radar_jobs.pretrain(lab, echoes=20, epochs=1)
    with pytest.raises(InputError, match=r"radar.pulse.bandwidth_ghz was 4.0 and is now 3.0. Pretrain again"):
        radar_jobs.acquire(Lab(write_lab(tmp_path, {"radar.pulse.bandwidth_ghz": 3})))


def test_a_transfer_after_a_change_of_lab_yaml_still_knows_its_own_bench(calibrated, tmp_path):
    jobs.run_radar(calibrated, scenes=1, **QUICK)
    changed = Lab(write_lab(tmp_path, {"radar.layers.0.tap_spacing_ps": 250}))
    transferred = radar_jobs.transfer(changed, epochs=1)
    assert radar_jobs.evaluate(changed).summary["accuracy_after"] == transferred.summary["accuracy_after"]
    with pytest.raises(InputError, match=r"tap_spacing_ps was 200.0 and is now 250.0. Pretrain again"):
        radar_jobs.evaluate(changed, transferred.id, test_scenes=4)


def test_a_first_layer_that_misses_the_echoes_sideband_is_refused(make_lab):
    with pytest.raises(InputError, match=r"radar.layers\[0\].sideband_ghz: must be ±10"):
        jobs.run_radar(make_lab({"radar.layers.0.sideband_ghz": 0}))


def test_a_finished_run_of_an_earlier_release_still_reports(calibrated):
    """It has no recipe, scores, curves or pretrained classifier."""
    run = jobs.run_radar(calibrated, scenes=1, method="paper", echoes=100, epochs=1, transfer_epochs=1)
    with closing(sqlite3.connect(run.path)) as db, db:
        arrays = json.loads(db.execute("SELECT value FROM facts WHERE key = 'arrays'").fetchone()[0])
        old = {key: value for key, value in arrays.items() if not key.startswith(("scores", "t", "pretrain"))}
        db.execute("UPDATE facts SET value = ? WHERE key = 'arrays'", (json.dumps(old | {"target": arrays["target"]}),))
        db.execute("DELETE FROM facts WHERE key = 'recipe'")
    assert len(list(PLOTS["radar run"](StoredRun(run.path)))) == 2
    with pytest.raises(InputError, match="kept no pretrained classifier"):
        radar_jobs.transfer(calibrated)
