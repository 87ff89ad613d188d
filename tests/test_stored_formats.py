"""Files written by released versions. They must open in every later one, so never regenerate them."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest
from conftest import ROOT

from lightloop.app import jobs
from lightloop.app.report import write_report
from lightloop.calibration import Calibrations
from lightloop.drivers import Replay
from lightloop.lab import Lab
from lightloop.procedures.circuit_store import load_model
from lightloop.procedures.conv_stack import ConvStack


def test_version_1_opens_whole(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "v1", tmp_path, dirs_exist_ok=True)
    lab = Lab(tmp_path / "lab.yaml")
    run = lab.runs.open()
    assert (run.facts["status"], run.step_count(), len(run.requests())) == ("finished", 6, 5)
    assert "data:image/png" in write_report([run], tmp_path / "report.html").read_text(encoding="utf-8")

    (stored,) = (lab.data_dir / "calibrations").iterdir()
    curves = Calibrations(lab.data_dir).latest(json.loads(stored.read_text())["bench"]).map
    assert curves.to_volts(run.dataset()["commanded"].values[0]) == pytest.approx(next(run.steps()).inputs["volts"])
    assert ConvStack.load(tmp_path / "model.json").digital(np.ones((1, 1, 3)))[0].tolist() == [[[-0.5, 1.5]]]

    with closing(lab.connect("radar")) as station:
        assert station.instruments["radar_awg"].segments() == {1: 2560}
        assert station.instruments["delay_2"].position_ps() == 30
        assert station.instruments["evs"].volts() == pytest.approx(2, abs=1e-3)


def test_version_2_of_runs_and_version_1_of_recordings_open_whole(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "v2", tmp_path, dirs_exist_ok=True)
    lab = Lab(tmp_path / "lab.yaml")
    run = lab.runs.open()
    assert [step.value["power_mw"].size for step in run.steps()] == [101]
    assert [step.value for step in run.withdrawn()] == [0.5]
    assert [event.kind for event in run.events()] == ["retry", "withdrawn", "stopped"]
    with closing(lab.connect("radar")) as station:
        assert station.instruments["delay_2"].position_ps() == 30
    replay = Replay(next((lab.data_dir / "recordings").iterdir()))
    link = replay.link("radar_osa")
    with link.exchange(1):
        link.write(b'OPEN "anonymous"\r\n')
        assert link.read_until(b"\r\n") == b"AUTHENTICATE CRAM-MD5."


def test_version_2_of_calibrations_opens_whole(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "calibrations-v2", tmp_path, dirs_exist_ok=True)
    lab = Lab(tmp_path / "lab.yaml")
    summary = jobs.set_weights(lab, [[0.3], [0.7]]).summary
    assert (summary["volts"], round(summary["calibration_bits"], 2)) == ([[7.1481], [7.4753]], 10.4)
    known = next(jobs.calibrate_delays(lab).steps("known")).value
    assert (known["path_ps"].shape, known["drives"]["10 GHz sideband"].shape) == ((2,), (1, 129))


def test_version_1_of_trained_circuits_opens_whole_and_classifies(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "circuit-v1", tmp_path, dirs_exist_ok=True)
    lab = Lab(tmp_path / "lab.yaml")
    (path,) = (lab.data_dir / "models").iterdir()
    stored = json.loads(path.read_text())
    opened = load_model(path).model_dump(mode="json")
    assert {key: opened[key] for key in stored} == stored

    fruit = {"mass": [145, 215], "skin": ["rough", "smooth"]}
    assert jobs.classify(lab, fruit).summary["predictions"] == ["apple", "orange"]
    assert jobs.realign(lab).summary["moved_rms_rad"] < 0.1
    again = jobs.retest(lab).summary
    assert (again["rows"], again["test_accuracy"], again["first_accuracy"]) == (6, 1, 1)
