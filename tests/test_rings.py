"""Ring calibration by curves, and what holds for either method, scored on the twin's hidden truth."""

import numpy as np
import pytest
from conftest import chip_of, write_lab

from lightloop.app import jobs
from lightloop.calibration import CalibrationError, Calibrations, score_weights
from lightloop.drivers import InputError
from lightloop.lab import Lab
from lightloop.sims.chip import Chip

NO_CROSSTALK = {"simulation.radar": {"neighbour_crosstalk": 0, "least_crosstalk": 0}}


def curves_of(lab, bench):
    return Calibrations(lab.data_dir).latest(bench.fingerprint()).map


def passed(bench, volts, sideband_ghz=0):
    bench.heat(volts)
    return bench.twin.true_weights([bench.clock.now()], sideband_ghz)[0]


@pytest.mark.parametrize("seed", range(200, 203))
def test_curves_reach_about_5_bits_and_report_them_truly(make_lab, seed):
    lab = make_lab(sim_seed=seed)
    jobs.calibrate_rings(lab, method="curves")
    result = jobs.verify_weights(lab, vectors=40).summary
    assert 4.5 < result["true_accuracy_bits"] < 5.5
    assert result["accuracy_bits"] == pytest.approx(result["true_accuracy_bits"], abs=0.15)
    assert result["span"] >= 0.7


@pytest.mark.parametrize("osa", ["aq6370", "waveanalyzer"])
def test_crosstalk_is_what_limits_curves(make_lab, osa):
    lab = make_lab(chip_of(1, 4, 2) | NO_CROSSTALK | {"instruments.radar_osa.driver": osa})
    jobs.calibrate_rings(lab, method="curves")
    assert jobs.verify_weights(lab, vectors=20).summary["true_accuracy_bits"] > 7.5


def test_rings_that_start_on_top_of_each_other_are_told_apart(make_lab, monkeypatch):
    build = Chip.__init__

    def crowded(chip, *arguments):
        build(chip, *arguments)
        chip._cold_nm[:] = [1551.9, 1551.9, 1549.0, 1551.7]

    monkeypatch.setattr(Chip, "__init__", crowded)
    lab = make_lab()
    jobs.calibrate_rings(lab, method="curves")
    assert jobs.verify_weights(lab, vectors=20).summary["true_accuracy_bits"] > 4.5


def test_a_dead_heater_is_named_and_nothing_is_stored(lab, monkeypatch):
    heat = Chip.heat
    monkeypatch.setattr(
        Chip, "heat", lambda chip, time, volts: heat(chip, time, volts * (np.arange(12) != 6).reshape(3, 4))
    )
    with pytest.raises(CalibrationError, match="bank 1, ring 2: no resonance follows EVS output 6"):
        jobs.calibrate_rings(lab, method="curves")
    assert lab.runs.open().facts["status"] == "failed"
    assert not (lab.data_dir / "calibrations").exists()


def test_too_low_a_voltage_limit_is_named(make_lab):
    with pytest.raises(CalibrationError, match=r"needs \d\.\d\d V .* over max_volts, 5"):
        jobs.calibrate_rings(make_lab({"instruments.evs.max_volts": 5}), method="curves")


def test_shuffled_wiring_and_another_chip_size_work(make_lab):
    banks = [
        {"evs_outputs": [17, 2, 9], "delay_line": "delay_0", "fixed_delay_ps": 0},
        {"evs_outputs": [0, 5, 4], "delay_line": "delay_1", "fixed_delay_ps": 200},
    ]
    lab = make_lab({"radar.banks": banks, "instruments.delay_2": None, "radar.channels_nm": [1550.8, 1552.8, 1554.8]})
    jobs.calibrate_rings(lab, method="curves")
    assert jobs.verify_weights(lab, vectors=20).summary["true_accuracy_bits"] > 4.5


@pytest.mark.parametrize(("banks", "rings", "spacing_nm"), [(3, 4, 0.8), (8, 2, 2), (2, 8, 1.25)])
def test_crowded_and_large_chips_are_calibrated(make_lab, banks, rings, spacing_nm):
    lab = make_lab(chip_of(banks, rings, spacing_nm))
    jobs.calibrate_rings(lab, method="curves")
    assert jobs.verify_weights(lab, vectors=10).summary["true_accuracy_bits"] > 4


@pytest.mark.parametrize("calibrated", ["model", "curves"], indirect=True)
def test_the_map_is_inverted_at_the_sideband(calibrated):
    weights = np.full((3, 4), 0.5)
    with calibrated.radar() as bench:
        curves = curves_of(calibrated, bench)
        wanted = passed(bench, curves.to_volts(weights))
        assert passed(bench, curves.to_volts(weights, sideband_ghz=10), 10) == pytest.approx(wanted, abs=0.025)
        assert np.all(passed(bench, curves.to_volts(weights), 10) < wanted - 0.08)


@pytest.mark.parametrize("calibrated", ["model", "curves"], indirect=True)
def test_parked_rings_are_off_every_channel_and_leave_the_others_right(calibrated):
    weights, parked = np.full((3, 4), 0.5), np.tile([True, False, False, True], (3, 1))
    with calibrated.radar() as bench:
        curves = curves_of(calibrated, bench)
        wanted = passed(bench, curves.to_volts(weights))
        found = passed(bench, curves.to_volts(weights, parked))
        assert found[parked].max() < 0.05
        assert found[~parked] == pytest.approx(wanted[~parked], abs=0.02)
        assert passed(bench, curves.to_volts(weights, np.ones((3, 4), bool))).max() < 0.07


@pytest.mark.parametrize("calibrated", ["model", "curves"], indirect=True)
def test_weight_zero_leaves_the_same_light_on_every_channel(calibrated):
    zero = np.array(jobs.set_weights(calibrated, np.zeros((3, 4))).summary["true_transmission"])
    assert np.ptp(zero, axis=1).max() < 0.02 < zero.min()


def test_an_ideal_8_bit_quantiser_scores_9_79_bits(rng):
    weights = rng.random((2000, 2, 4))
    score = score_weights(weights, 3 * np.round(weights * 256) / 256, np.zeros(2), np.ones(2))
    assert score.bits == pytest.approx(9.79, abs=0.03)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.full((3, 4), 1.2), "bank 0, ring 0: .* 0 to 1, not 1.2"),
        (np.full((3, 4), np.nan), "not nan"),
        (np.zeros((4, 3)), "3 rows"),
    ],
)
def test_bad_weights_are_refused_before_a_run_begins(lab, weights, message):
    with pytest.raises(InputError, match=message):
        jobs.set_weights(lab, weights)
    assert not lab.data_dir.exists()


@pytest.mark.parametrize(
    ("changes", "sim_seed", "difference"),
    [
        ({"radar.chip.name": "chip-2"}, 0, "radar.chip.name"),
        ({"radar.banks.0.evs_outputs": [1, 0, 2, 3]}, 0, "evs_outputs"),
        ({}, 1, "serial"),
    ],
)
def test_a_calibration_of_another_bench_is_refused(calibrated, tmp_path, changes, sim_seed, difference):
    with pytest.raises(CalibrationError, match=f"{difference}.*calibrate rings"):
        jobs.verify_weights(Lab(write_lab(tmp_path, changes), sim_seed=sim_seed))


def test_a_twins_calibration_is_never_used_on_hardware(calibrated):
    with calibrated.radar() as bench, pytest.raises(CalibrationError, match="simulated = True"):
        Calibrations(calibrated.data_dir).latest(bench.fingerprint() | {"simulated": False})


def test_a_new_calibration_is_used_and_the_old_one_stays(calibrated):
    newest = jobs.calibrate_rings(calibrated).id
    assert jobs.verify_weights(calibrated, vectors=2).inputs["calibration"] == newest
    assert len(list((calibrated.data_dir / "calibrations").iterdir())) == 2
