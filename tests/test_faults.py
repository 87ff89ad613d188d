import numpy as np
import pytest
from conftest import JOBS, write_lab

from lightloop.app import jobs
from lightloop.drivers import AQ6370, BadReading, InputError, LightloopError, SwitchedOff, WaveAnalyzer, Waveform
from lightloop.lab import Lab, serve_twins

QUIET = {"simulation.noise": False}
LINK_FAULTS = ["late", "lost", "truncated", "garbled", "disconnect", "power_cycle"]


def set_up_once_then_read(lab, instrument, kind):
    """Two readings, the second after a fault. Its step sets nothing up, so the bench has to restore it all."""
    with lab.radar() as bench, lab.record(bench, "mine", 0) as run:
        bench.wire("playback")
        bench.play({1: Waveform(np.sin(np.arange(2560) * np.pi / 64), 0.8)})
        bench.heat(np.full((3, 4), 3.0))
        bench.delay([10, 20, 30])

        def read():
            bench.awg.confirm()
            return np.append(bench.capture((0, 2e-8)).volts, 10 * bench.sweep(1550, 1551).power_mw)

        first = run.step("first", read)
        bench.twin.inject(kind, instrument=instrument)
        assert run.step("second", read) == pytest.approx(first, abs=1e-5)
    return lab.runs.open()


@pytest.mark.parametrize("kind", LINK_FAULTS)
@pytest.mark.parametrize("instrument", ["radar_awg", "scope", "evs", "radar_osa", "delay_1"])
def test_a_passing_fault_is_retried_with_the_state_restored_and_recorded(make_lab, instrument, kind):
    events = set_up_once_then_read(make_lab(QUIET), instrument, kind).events()
    assert events[0].kind == "retry"
    assert events[0].text.startswith(f"second: {instrument} at sim")


@pytest.mark.parametrize("transport", ["socket", "hislip"])
def test_served_twins_take_faults_too(make_lab, tmp_path, transport):
    with serve_twins(make_lab(QUIET), 200, transport) as served:
        addresses = {f"instruments.{name}.address": item["address"] for name, item in served["instruments"].items()}
        lab = Lab(write_lab(tmp_path / "client", addresses))
        for instrument in ("radar_awg", "evs"):
            assert set_up_once_then_read(lab, instrument, "power_cycle").events()


@pytest.mark.parametrize("kind", LINK_FAULTS)
@pytest.mark.parametrize("instrument", ["filter_1", "frequency_osa"])
def test_the_frequency_bench_rides_out_faults_on_http(make_lab, instrument, kind):
    lab = make_lab(QUIET)
    with lab.frequency() as bench, lab.record(bench, "mine", 0) as run:
        first = bench.read(np.ones((2, 4)))
        bench.read(np.zeros((2, 4)))
        bench.twin.inject(kind, instrument=instrument)
        assert run.step("again", lambda: bench.read(np.ones((2, 4)))) == pytest.approx(first, rel=1e-3)
    assert lab.runs.open().events()[0].kind == "retry"


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("curves", {"kind": "dark_laser", "at_s": 700}, "radar_osa shows no laser"),
        ("curves", {"kind": "open_heater", "bank": 0, "ring": 0, "at_s": 1000}, "bank .(, ring .| has lost)"),
        ("curves", {"kind": "warm", "kelvin": 1, "at_s": 800}, "the rings have moved"),
        ("calibrate", {"kind": "dark_laser", "at_s": 200}, "radar_osa shows no resonances"),
        ("calibrate", {"kind": "open_heater", "bank": 0, "ring": 3, "at_s": 140}, "bank 0, ring ."),
        ("calibrate", {"kind": "open_heater", "bank": 0, "ring": 1, "at_s": 300}, "bank 0, ring 1 is not at its"),
        ("calibrate", {"kind": "open_heater", "bank": 2, "ring": 1, "at_s": 400}, "bank 2, ring 1 is not at its"),
        ("drift", {"kind": "open_heater", "bank": 2, "ring": 3}, "bank 2, ring 3 is not at its channel"),
        ("trim", {"kind": "open_heater", "bank": 1, "ring": 0, "at_s": 100}, "bank 1, ring 0 is not at its channel"),
        ("verify", {"kind": "dark_laser", "channel": 2, "at_s": 110}, r"no laser .* of 1552\.8 nm"),
        ("verify", {"kind": "open_heater", "bank": 2, "ring": 1}, "bank 2, ring 1 is not at its channel"),
        ("verify", {"kind": "disconnect", "instrument": "radar_osa", "at_s": 110, "for_s": 1e6}, "radar_osa at sim"),
        ("acquire", {"kind": "stuck", "instrument": "delay_2"}, "delay_2 at sim: it stopped at 0 ps"),
        ("acquire", {"kind": "open_heater", "bank": 1, "ring": 1, "at_s": 145}, "check .* heater"),
        ("acquire", {"kind": "dark_laser", "at_s": 145}, "check the lasers"),
        ("train", {"kind": "dark_laser", "at_s": 100}, "frequency_osa sees no modes"),
        ("train", {"kind": "lost_lock", "at_s": 600}, "the laser is unlocked"),
        ("train", {"kind": "power_cycle", "instrument": "frequency_awg", "at_s": 100}, "the laser lost its lock"),
    ],
)
def test_a_lasting_fault_stops_the_run_with_its_cause_and_it_resumes_after_the_repair(calibrated, name, fault, cause):
    folder = calibrated.path.parent
    with pytest.raises(LightloopError, match=cause):
        JOBS[name](Lab(write_lab(folder, {"simulation.faults": [fault]})))
    stopped = calibrated.runs.open()
    assert (stopped.facts["status"], stopped.events()[-1].kind) == ("failed", "stopped")
    assert len(list((calibrated.data_dir / "calibrations").iterdir())) == 1
    resumed = jobs.resume(Lab(write_lab(folder)), accept_drift=fault["kind"] == "lost_lock")
    assert (resumed.id, resumed.facts["status"], "error" in resumed.facts) == (stopped.id, "finished", False)
    assert resumed.summary.get("true_accuracy_bits", 10) > 9
    assert resumed.summary.get("accuracy_bits", 10) > 9
    assert resumed.summary.get("nrmse", 0) < 0.25


def test_readings_taken_while_the_laser_was_unlocked_are_withdrawn(make_lab):
    lab = make_lab({"simulation.faults": [{"kind": "lost_lock", "at_s": 600, "for_s": 5}]})
    with pytest.raises(LightloopError, match="has locked anew"):
        JOBS["train"](lab)
    run = lab.runs.open()
    assert max(step.bench_s for step in run.steps()) < 600 < max(step.bench_s for step in run.withdrawn())
    assert run.step_count() == 8 + 384 + 8 + 1


@pytest.mark.parametrize(
    ("name", "command"), [("radar_awg", b":OUTP1 OFF\n"), ("radar_awg", b":ABOR\n"), ("evs", None)]
)
def test_an_output_that_someone_turned_off_is_not_turned_on_again(lab, name, command):
    with lab.radar() as bench, lab.record(bench, "mine", 0) as run:
        twin = bench._station._twins.bench.twins[name]

        def read():
            bench.wire("antennas")
            bench.play({1: Waveform(np.zeros(1280), 0.25)})
            bench.heat(np.ones((3, 4)))
            return bench.capture((0, 1e-8))

        run.step("echo", read)
        twin.connect().feed(command) if command else twin.restore({"codes": [0] * 12})
        with pytest.raises(SwitchedOff, match="something else has"):
            run.step("echo", read)
        assert 1 not in twin.outputs() if command else not any(twin.state()["codes"])


def test_a_moment_of_darkness_costs_a_calibration_nothing(make_lab):
    run = jobs.calibrate_rings(make_lab({"simulation.faults": [{"kind": "dark_laser", "at_s": 200, "for_s": 3}]}))
    assert ("shows no resonances" in run.events()[0].text, run.withdrawn()) == (True, [])


def test_a_saturated_sweep_is_not_data(rig, monkeypatch):
    monkeypatch.setattr(type(rig.radar), "spectrum_mw", lambda self, time_s, nm, width: np.full(nm.size, 120.0))
    for osa in (rig.open(AQ6370, "radar_osa"), rig.open(WaveAnalyzer, "frequency_osa")):
        monkeypatch.setattr(rig.twins["frequency_osa"], "_light", rig.radar)
        with pytest.raises(BadReading, match="saturated"):
            osa.sweep(1550, 1551)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"kind": "late"}, r"line \d+: simulation.faults\[0\]: instrument is needed for late"),
        ({"kind": "late", "instrument": "scop"}, r"faults\[0\].instrument: must be one of radar_awg"),
        ({"kind": "lost_lock", "count": 2}, "count has no meaning for lost_lock"),
        ({"kind": "melt"}, "kind: must be 'late'"),
        ({"kind": "stuck", "instrument": "scope"}, "only a motorised delay line"),
        ({"kind": "open_heater", "bank": 3, "ring": 0}, "the chip has banks 0 to 2"),
    ],
)
def test_a_fault_that_makes_no_sense_is_refused(make_lab, fault, message):
    with pytest.raises(InputError, match=message):
        make_lab({"simulation.faults": [fault]}).connect("radar")


def test_a_lasting_fault_is_named_even_if_a_passing_one_took_more_of_the_tries(make_lab):
    lab = make_lab(QUIET)
    with lab.radar() as bench, lab.record(bench, "mine", 0) as run:

        def read():
            bench.delay([10, 20, 30])
            raise BadReading("it is dark")

        bench.twin.inject("disconnect", instrument="delay_1", for_s=100)
        with pytest.raises(LightloopError, match=r"^delay_1 at sim.* Other tries met with: it is dark$"):
            run.step("reading", read)
