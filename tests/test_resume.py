import importlib
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest
from conftest import JOBS, ROOT, lightloop, result_of, write_lab

from lightloop.app import jobs
from lightloop.drivers import BenchChanged, Drifted, InputError, Spectrum
from lightloop.lab import Lab, Result


class StopAfter:
    """A watcher that presses Ctrl-C."""

    def __init__(self, steps):
        self.left = steps

    def advance(self):
        self.left -= 1
        if not self.left:
            raise KeyboardInterrupt

    def stage(self, label, steps):
        pass

    def pause(self):
        pass


def interrupt(path, job, steps, **options):
    with pytest.raises(KeyboardInterrupt):
        job(Lab(path, watcher=StopAfter(steps), **options))
    return Lab(path).runs.open()


def figures(run):
    return {
        key: value for key, value in run.summary.items() if key not in ("run", "calibration") and "seconds" not in key
    }


@pytest.mark.parametrize(
    ("name", "stops"),
    [
        ("curves", [400]),
        ("calibrate", [12, 100, 180]),
        ("drift", [3]),
        ("trim", [40]),
        ("verify", [60]),
        ("acquire", [36]),
        ("train", [200]),
    ],
)
def test_without_noise_a_resumed_run_ends_as_an_unbroken_one(calibrated, name, stops):
    path = write_lab(calibrated.path.parent, {"simulation.noise": False})
    if name == "drift":  # or the first run would leave the second nothing to find
        jobs.calibrate_drift(Lab(path))
    unbroken = JOBS[name](Lab(path))
    for steps in stops:
        stopped = interrupt(path, JOBS[name], steps)
        assert (stopped.facts["status"], stopped.step_count()) == ("interrupted", steps)
        taken = [step.bench_s for step in stopped.steps()]
        resumed = jobs.resume(Lab(path))
        assert (resumed.id, resumed.step_count()) == (stopped.id, unbroken.step_count())
        assert [step.bench_s for step in resumed.steps()][:steps] == taken
        assert figures(resumed) == figures(unbroken)
        assert [event.text for event in resumed.events() if event.kind == "drift check"] == ["no change"]
        assert 0 < resumed.summary["bench_seconds"] - unbroken.summary["bench_seconds"] < 400


def test_with_noise_it_is_as_good_and_needs_no_options_repeated(tmp_path):
    addresses = {"radar_awg": "TCPIP::a::INSTR", "scope": "TCPIP::b::INSTR", "radar_osa": "TCPIP::c::INSTR"}
    addresses |= {"evs": "COM1", "delay_1": "COM2", "delay_2": "COM3"}  # none is opened
    path = write_lab(tmp_path, {f"instruments.{name}.address": address for name, address in addresses.items()})
    interrupt(path, jobs.calibrate_rings, 100, sim=True, sim_seed=4)
    assert not (tmp_path / "lightloop-data" / "calibrations").exists()
    assert jobs.resume(Lab(path)).summary["simulated"]
    interrupt(path, lambda lab: jobs.verify_weights(lab, seed=3), 300, sim=True, sim_seed=4)
    (calibration,) = (tmp_path / "lightloop-data" / "calibrations").iterdir()
    calibration.with_name("rings-2999.json").write_text("a newer one, which must not be used for the rest")
    stopped = Lab(path).runs.ids()[-1]
    summary = jobs.resume(Lab(path), stopped).summary
    assert summary["true_accuracy_bits"] == pytest.approx(summary["accuracy_bits"], abs=0.3)
    assert summary["true_accuracy_bits"] > 9
    assert result_of("resume", stopped, cwd=tmp_path) == summary  # finished, so only shown


def test_held_weights_are_really_applied_by_a_resume(calibrated):
    interrupt(calibrated.path, lambda lab: jobs.set_weights(lab, np.zeros((3, 4)), hold=True), 1)
    volts = result_of("resume", "last", cwd=calibrated.path.parent)["volts"]
    with closing(calibrated.connect("radar")) as station:
        assert station.instruments["evs"].volts() == pytest.approx(np.ravel(volts), abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"frequency.layers.1.awg_channel": 4}, r"frequency\.layers\[1\]\.awg_channel was 3 and is now 4"),
        ({"instruments.filter_0.port": 2}, r"instruments\.filter_0\.port was 1 and is now 2"),
        ({"simulation.frequency.loss_db": 3}, r"the instrument\.frequency_awg was M8194A SIM-0-\w+ and is now"),
    ],
)
def test_a_changed_bench_is_refused_by_name_and_the_run_is_kept(lab, changes, message):
    stopped = interrupt(lab.path, JOBS["train"], 50)
    with pytest.raises(InputError, match=f"cannot be resumed: {message}"):
        jobs.resume(Lab(write_lab(lab.path.parent, changes)))
    assert (lab.runs.open().facts, lab.runs.open().step_count()) == (stopped.facts, 50)
    assert jobs.resume(Lab(write_lab(lab.path.parent, {"frequency.max_vpp": 0.7}))).facts["status"] == "finished"


@pytest.mark.parametrize(
    ("name", "steps", "message"),
    [
        ("curves", 300, r"moved by \+\d\d pm"),
        ("calibrate", 100, r"moved by \+\d\d pm"),
        ("verify", 20, "passes 0.* where it passed"),
        ("verify", 42, "bank 0 passes"),
        ("acquire", 31, "gain of bank"),
    ],
)
def test_drift_during_the_pause_is_refused_unless_accepted(calibrated, name, steps, message):
    interrupt(calibrated.path, JOBS[name], steps)
    warm = Lab(write_lab(calibrated.path.parent, {"simulation.faults": [{"kind": "warm", "kelvin": 0.4}]}))
    with pytest.raises(Drifted, match=message):
        jobs.resume(warm)
    if name in ("calibrate", "curves"):
        assert warm.runs.open().step_count() == steps
        assert jobs.resume(
            warm,
            accept_drift=True,
        ).summary["drift_accepted"]
    else:  # its readings since the last check were in doubt, and are taken again
        assert warm.runs.open().step_count() == {20: 1, 42: 42, 31: 22}[steps]
        with pytest.raises(Drifted):
            jobs.resume(warm)
        assert jobs.resume(calibrated).facts["status"] == "finished"


def test_drift_in_the_middle_of_a_waveform_has_it_taken_again(calibrated):
    interrupt(calibrated.path, JOBS["acquire"], 36)
    warm = Lab(write_lab(calibrated.path.parent, {"simulation.faults": [{"kind": "warm", "kelvin": 0.4}]}))
    summary = jobs.resume(warm).summary
    assert (summary["retaken"], summary["nrmse"] < 0.02) == (1, True)


def test_accepted_drift_excuses_nothing_that_comes_after_it(calibrated):
    def lab_with(*faults):
        return Lab(write_lab(calibrated.path.parent, {"simulation.faults": [{"kind": "warm", "kelvin": 0.4}, *faults]}))

    interrupt(calibrated.path, JOBS["verify"], 60)
    with pytest.raises(BenchChanged, match="bank 1 passes"):
        jobs.resume(lab_with({"kind": "warm", "kelvin": 0.4, "at_s": 105}), accept_drift=True)
    assert jobs.resume(lab_with()).facts["status"] == "finished"


def test_a_new_tolerance_does_not_judge_stored_checks_again(lab):
    interrupt(lab.path, JOBS["train"], 450)
    with pytest.raises(Drifted):  # and not "the procedure has changed"
        jobs.resume(Lab(write_lab(lab.path.parent, {"check_tolerance": 0.01})))
    assert jobs.resume(Lab(write_lab(lab.path.parent))).facts["status"] == "finished"


def test_a_night_of_ordinary_drift_is_no_reason_to_refuse(calibrated):
    for name, steps in (("calibrate", 100), ("verify", 20), ("acquire", 36), ("train", 200)):
        interrupt(calibrated.path, JOBS[name], steps)
        with closing(calibrated.connect("frequency" if name == "train" else "radar")) as station:
            station.clock.sleep(12 * 3600)
        assert not jobs.resume(calibrated).withdrawn()


@dataclass
class Reading:
    spectrum: Spectrum
    luck: float


def own_procedure(lab, start_nm=1550, count=4):
    with lab.radar() as bench, lab.record(bench, "mine", 5) as run:
        readings = [
            run.step("sweep", lambda: Reading(bench.sweep(start_nm, 1551), run.rng.random()), n=n, start_nm=start_nm)
            for n in range(count)
        ]
        run.finish(
            Result({"luck": [item.luck for item in readings], "nm": [item.spectrum.resolution_nm for item in readings]})
        )
    return lab.runs.open(run.id)


def test_a_users_own_procedure_resumes_with_its_types_and_its_random_numbers(lab):
    unbroken = own_procedure(lab)
    stopped = interrupt(lab.path, own_procedure, 2)
    assert "your own procedure" in lightloop("resume", cwd=lab.path.parent).stderr
    for changed, message in (
        ({"start_nm": 1549}, "at step 1, start_nm was 1550 and is now 1549"),
        ({"count": 1}, "it ends after 1"),
    ):
        with pytest.raises(InputError, match=f"the procedure has changed: {message}"), lab.resuming():
            own_procedure(lab, **changed)
    with lab.resuming(stopped.id):
        assert figures(own_procedure(lab)) == figures(unbroken)
    assert set(next(unbroken.steps()).value) == {"spectrum", "luck"}


def test_a_value_that_would_come_back_changed_is_refused(lab):
    with lab.radar() as bench, lab.record(bench, "mine", 0) as run, pytest.raises(TypeError, match="keys are text"):
        run.step("powers", lambda: [{"bank": {0: 1.5}}])


def test_a_running_run_cannot_be_resumed(lab):
    with lab.radar() as bench, lab.record(bench, "train", 0), pytest.raises(InputError, match="is running"):
        jobs.resume(lab)


def test_a_run_of_version_1_keeps_all_it_had_when_it_is_opened_to_be_resumed(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "v1", tmp_path, dirs_exist_ok=True)
    lab = Lab(tmp_path / "lab.yaml")
    with closing(sqlite3.connect(lab.runs.open().path)) as db, db:
        db.execute("""UPDATE facts SET value = '"running"' WHERE key = 'status'""")
    before = [step.value["power_mw"].tolist() for step in lab.runs.open().steps()]
    with pytest.raises(InputError, match="at step 3, name was lines and is now check"):  # that release made no checks
        jobs.resume(lab)
    assert [step.value["power_mw"].tolist() for step in lab.runs.open().steps()] == before


def test_a_small_campaign_of_faults_kills_and_full_disks(tmp_path, monkeypatch):
    pytest.importorskip("resource", reason="POSIX")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    campaign = importlib.import_module("campaign")
    seconds = campaign.prepare(tmp_path, ["drift", "set", "verify", "acquire", "train"])
    outcomes = [campaign.with_faults(tmp_path, seconds, seed) for seed in range(10)]
    outcomes += [campaign.with_kills(tmp_path, seconds, seed > 2, seed) for seed in range(1, 5)]
    total = campaign.add_up(outcomes)
    assert not {key: total[key] for key in campaign.FAILURES if total[key]}
    assert all(total[key] for key in ("retries", "stopped", "SIGKILLs", "full disks"))
