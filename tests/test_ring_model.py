"""The model of the whole chip and its trims, scored on the twin's hidden truth."""

import json
from itertools import groupby

import numpy as np
import pytest
from conftest import chip_of, lightloop, paper_stack, result_of, write_lab

from lightloop.app import jobs
from lightloop.app.report import write_report
from lightloop.calibration import CalibrationError, Unreachable, score_weights
from lightloop.calibration.heaters import fit_heaters
from lightloop.drivers import Drifted, InputError, InstrumentError
from lightloop.lab import Lab
from lightloop.physics import rings
from lightloop.procedures.conv_stack import ConvLayer, ConvStack
from lightloop.sims.chip import Chip


def twin(**settings):
    return {"simulation.radar": settings}


def faults(*items):
    return {"simulation.faults": list(items)}


def true_bits(lab, sideband_ghz=0, channels=slice(None)):
    """Open loop, with no reading in between."""
    with lab.radar() as bench:
        model, true = jobs.ring_calibration(lab, bench).map, []
        weights = np.random.default_rng(0).random((40, *model.shape))
        for vector in weights:
            bench.heat(model.to_volts(vector, None, sideband_ghz))
            true.append(bench.twin.true_weights([bench.clock.now()], sideband_ghz)[0])
    return score_weights(
        model.commanded(weights)[..., channels], np.array(true)[..., channels], model.zero, model.span
    ).bits


def wait(lab, hours):
    with lab.radar() as bench:
        bench.clock.sleep(3600 * hours)


@pytest.mark.parametrize("seed", range(300, 304))
def test_the_reference_chip_passes_10_bits_and_knows_it(make_lab, seed):
    lab = make_lab(sim_seed=seed)
    summary = (run := jobs.calibrate_rings(lab)).summary
    assert summary["settings"] == run.step_count() < 230
    assert (summary["method"], summary["findings"]) == ("model", [])
    assert summary["accuracy_bits"] == pytest.approx(bits := true_bits(lab), abs=0.6)
    assert min(bits, true_bits(lab, 10), true_bits(lab, -10)) > 10


@pytest.mark.parametrize(
    ("changes", "least_bits"),
    [
        (twin(q=[10_000, 16_000], splitting_linewidths=2), 8.8),
        (twin(q=[20_000, 30_000]), 7.8),
        (twin(q=[1500, 2500]), 10),
        (twin(neighbour_crosstalk=0.15, least_crosstalk=0.02), 10),
        (twin(ripple_db=1.5, envelope_db_at_10_nm=6), 10),
        (twin(cold_offset_rms_nm=5, heater_spread=0.2, peak_drop=[0.3, 0.9], resistance_rise=[0.1, 0.2]), 10),
        (twin(dac_offset_spread_v=0.016, dac_inl_lsb=8, axis_offset_nm=0.06, axis_jitter_nm=0.01), 10),
        (chip_of(3, 4, 0.8), 9.3),
        (chip_of(1, 1, 2), 9.5),
        (chip_of(3, 8, 1.25) | twin(q=[6400, 12_800], least_crosstalk=0.001), 9.7),
        ({"instruments.radar_osa.driver": "waveanalyzer"}, 10),
        ({"instruments.radar_osa.resolution_nm": 0.05}, 9.3),
    ],
    ids=lambda value: "-".join(map(str, value.get("simulation.radar", value)))[:40] if isinstance(value, dict) else "",
)
def test_harsher_and_other_chips(make_lab, changes, least_bits):
    lab = make_lab(changes, sim_seed=310)
    assert jobs.calibrate_rings(lab).summary["findings"] == []
    assert true_bits(lab) > least_bits


@pytest.mark.parametrize(
    "cold_nm", [[1551.9] * 4, [1551.9, 1551.9, 1549.0, 1551.7], [1555.0, 1553.0, 1551.0, 1549.0]], ids=str
)
def test_rings_may_start_on_top_of_each_other_or_in_reverse(make_lab, monkeypatch, cold_nm):
    build = Chip.__init__

    def placed(chip, *arguments):
        build(chip, *arguments)
        chip._cold_nm[:] = cold_nm

    monkeypatch.setattr(Chip, "__init__", placed)
    lab = make_lab()
    assert (
        np.sort(jobs.calibrate_rings(lab).summary["ring_channels_nm"]).tolist()
        == [[1548.8, 1550.8, 1552.8, 1554.8]] * 3
    )
    assert true_bits(lab) > 9.8


def test_the_fit_finds_the_twins_crosstalk_and_linewidths(calibrated):
    found = calibrated.runs.open().arrays
    with calibrated.radar() as bench:
        chip = bench._station._twins.bench.physics.chip
    true = chip._nm_per_mw / chip._nm_per_mw.diagonal()
    assert found["nm_per_v2"] / found["nm_per_v2"].diagonal() == pytest.approx(true, rel=0.03, abs=4e-4)
    loop = chip._coupling**2 * chip._round_trip
    assert found["linewidth_nm"] == pytest.approx(10 * (1 - loop) / np.pi / np.sqrt(loop), rel=0.15)


@pytest.mark.parametrize(("kelvin", "at_s"), [(0.3, 140), (-0.18, 300), (2, 230)])
def test_a_jump_in_temperature_during_the_dither_spoils_nothing(make_lab, kelvin, at_s):
    jobs.calibrate_rings(make_lab(faults({"kind": "warm", "kelvin": kelvin, "at_s": at_s})))
    assert true_bits(make_lab(faults({"kind": "warm", "kelvin": kelvin}))) > 10


def test_heaters_are_recovered_from_a_closed_form(rng):
    tuning = 0.2 * (np.eye(6) + 0.03 * rng.random((6, 6)))

    def resonances_nm(volts):
        return 1550 + (rings.heater_power_mw(volts, 1000, 5e-4).reshape(-1, 6) @ tuning.T).reshape(volts.shape)

    volts = rng.uniform(3, 4, (2, 40, 2, 3))
    heaters, misfit_nm = fit_heaters(volts, np.array([resonances_nm(volts[n])[:, n] for n in range(2)]), 9)
    fresh = rng.uniform(3.1, 3.9, (2, 3))
    assert misfit_nm.max() < 2e-5
    assert heaters.volts(heaters.needed_v2(resonances_nm(fresh))) == pytest.approx(fresh, abs=5e-5)


def test_the_buss_slopes_are_those_of_its_drop(rng):
    through, drop = rng.uniform(0, 0.5, (2, 4, 5))
    dropped, *slopes = rings.bank_drop(through, drop)
    assert dropped == pytest.approx(rings.bank(through, drop)[1])
    for ring, nudge in enumerate(1e-7 * np.eye(4)[..., None]):
        moved = rings.bank(through, drop + nudge)[1], rings.bank(through + nudge, drop)[1]
        assert (np.array(moved) - dropped) / 1e-7 == pytest.approx(np.array(slopes)[:, ring], abs=1e-5)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            {"kind": "open_heater", "bank": 1, "ring": 2},
            "^bank 1, ring 2: no resonance follows EVS output 6. The heater is dead",
        ),
        (
            {"kind": "swapped_heaters", "bank": 0, "ring": 1, "other": [2, 3]},
            r"^bank 0, ring 1: .* output 1\. A ring .* output 11 \(bank 2, ring 3\) instead, so the wiring is swapped",
        ),
    ],
)
def test_a_dead_or_misplaced_heater_is_named_and_nothing_is_stored(make_lab, fault, message):
    lab = make_lab(faults(fault))
    with pytest.raises(CalibrationError, match=message):
        jobs.calibrate_rings(lab)
    assert not (lab.data_dir / "calibrations").exists()


@pytest.mark.parametrize(("ring", "other", "order"), [(1, 2, "4, 6, 5, 7"), (0, 1, "5, 4, 6, 7"), (0, 2, "6, 5, 4, 7")])
def test_heaters_swapped_within_a_bank_are_named_and_allowed_for(make_lab, ring, other, order):
    lab = make_lab(faults({"kind": "swapped_heaters", "bank": 1, "ring": ring, "other": [1, other]}))
    (finding,) = jobs.calibrate_rings(lab).summary["findings"]
    assert finding.startswith(f"bank 1, rings {ring}, {other}: the wiring seems swapped")
    assert order in finding
    assert true_bits(lab) > 10


@pytest.mark.parametrize(("flicker", "stored"), [(0.0007, True), (0.05, False)])
def test_a_heater_that_obeys_no_law_is_named_as_a_poor_fit(lab, monkeypatch, rng, flicker, stored):
    heat, one = Chip.heat, (np.arange(12) == 6).reshape(3, 4)
    monkeypatch.setattr(
        Chip, "heat", lambda chip, time, volts: heat(chip, time, volts * (1 + one * flicker * rng.normal()))
    )
    try:
        (words,) = jobs.calibrate_rings(lab).summary["findings"]
    except CalibrationError as error:
        words = str(error)
    assert "bank 1, ring 2" in words
    assert (lab.data_dir / "calibrations").exists() == stored


def test_too_low_a_limit_is_named(make_lab):
    with pytest.raises(CalibrationError, match=r"ring \d needs \d\.\d\d V .* over max_volts, 3.5"):
        jobs.calibrate_rings(make_lab({"instruments.evs.max_volts": 3.5}))


@pytest.mark.parametrize("limit", ["max_volts", "max_total_mw"])
def test_an_unreachable_weight_gives_the_range_that_can_be_reached(calibrated, tmp_path, limit):
    with calibrated.radar() as bench:
        model = jobs.ring_calibration(calibrated, bench).map
    weights = np.full((3, 4), 0.8)
    bank, ring = np.unravel_index(model.to_volts(weights).argmax(), (3, 4))
    channel = list(model.heater[bank]).index(ring)

    def at(weight):
        weights[bank, channel] = weight
        return weights

    volts = model.to_volts(at(0.305))
    lab = Lab(
        write_lab(
            tmp_path, {f"instruments.evs.{limit}": float(volts.max() if limit == "max_volts" else np.sum(volts**2))}
        )
    )
    with pytest.raises(
        Unreachable, match=f"bank {bank}, channel {channel}: the weight 0.1 .*{limit}.* from 0.31 to 1.00"
    ):
        jobs.set_weights(lab, at(0.1))
    assert lab.runs.open().step_count() == 0
    assert jobs.set_weights(lab, at(0.31)).facts["status"] == "finished"


def test_a_chip_too_warm_for_a_weight_says_that_it_would_have_to_be_cooled(calibrated):
    with calibrated.radar() as bench:
        model = jobs.ring_calibration(calibrated, bench).map
    with pytest.raises(Unreachable, match="would have to be cooled"):
        model.shifted(np.full((3, 4), 4.0)).to_volts(np.ones((3, 4)))
    with pytest.raises(Unreachable, match="no position of ring"):
        model.volts_for(model.resonances_nm(np.full((3, 4), 3.0), np.zeros((3, 4), bool), 0))


@pytest.mark.parametrize("kelvin", [0.05, -1.5, 5])
def test_a_trim_undoes_drift_and_stores_nothing(calibrated, tmp_path, kelvin):
    warm = Lab(write_lab(tmp_path, faults({"kind": "warm", "kelvin": kelvin})))
    assert true_bits(warm) < 8.5
    summary = jobs.verify_weights(warm, vectors=20, trim=True).summary
    assert summary["true_floor_bits"] + 0.2 > summary["true_accuracy_bits"] > 10
    assert summary["accuracy_bits"] == pytest.approx(summary["true_accuracy_bits"], abs=0.4)
    assert summary["trim_settings"] <= 4
    assert summary["settings"] == sum(step.name != "verdict" for step in warm.runs.open().steps())
    assert true_bits(warm) < 8.5


@pytest.mark.parametrize(
    ("through", "kelvin", "most"), [("osa", 0.05, 6), ("osa", -4, 10), ("scope", 0.05, 11), ("scope", 1, 36)]
)
def test_drift_is_corrected_with_a_few_readings(calibrated, tmp_path, through, kelvin, most):
    warm = Lab(write_lab(tmp_path, faults({"kind": "warm", "kelvin": kelvin})))
    run = jobs.calibrate_drift(warm, through=through)
    assert run.summary["settings"] == sum(step.name != "known" for step in run.steps()) <= most
    assert run.summary["drift_pm"] == pytest.approx(np.full((3, 4), 80 * kelvin), abs=1, rel=0.02)
    assert true_bits(warm, channels=slice(1, 3) if through == "scope" else slice(None)) > 9.7
    assert any(request.action == "monitor" for request in run.requests()) == (through == "osa")


@pytest.mark.parametrize("through", ["osa", "scope"])
def test_a_trim_finds_one_ring_that_has_moved_alone(calibrated, monkeypatch, through):
    build, ring = Chip.__init__, calibrated.runs.open().summary["ring_channels_nm"][1].index(1552.8)

    def moved(chip, *arguments):
        build(chip, *arguments)
        chip._cold_nm[1, ring] += 0.02

    monkeypatch.setattr(Chip, "__init__", moved)
    weights, parked = np.full((3, 4), 0.5), np.tile([True, False, False, True], (3, 1))
    summary = jobs.set_weights(calibrated, weights, parked=parked, trim=True, through=through).summary
    assert np.array(summary["drift_pm"])[:, 1:3] == pytest.approx(np.array([[0, 0], [0, 20], [0, 0]]), abs=1)
    passed = np.array(summary["true_transmission"])
    assert passed[:, 1] == pytest.approx(passed[:, 2], rel=0.006)


def test_an_acquisition_trims_itself_with_no_fibre_moved(calibrated, tmp_path, rng):
    stack, inputs = paper_stack(rng), rng.random((2, 2, 47))
    fresh = jobs.acquire(calibrated, stack, inputs)
    run = jobs.acquire(Lab(write_lab(tmp_path, faults({"kind": "warm", "kelvin": 0.6}))), stack, inputs)
    assert run.summary["nrmse"] < 1.3 * fresh.summary["nrmse"]
    assert "monitor" not in {request.action for request in run.requests()}


@pytest.mark.parametrize("channel_nm", [1548.8, 1554.8])
def test_the_open_heater_of_a_parked_ring_is_not_trimmed_away(calibrated, tmp_path, channel_nm):
    ring = calibrated.runs.open().summary["ring_channels_nm"][1].index(channel_nm)
    lab = Lab(write_lab(tmp_path, faults({"kind": "open_heater", "bank": 1, "ring": ring})))
    with pytest.raises(CalibrationError, match=f"heater of bank 1, ring {ring} were open"):
        jobs.calibrate_drift(lab, through="scope")


def test_a_long_acquisition_is_trimmed_again_after_each_check(calibrated, rng):
    run = jobs.acquire(calibrated, ConvStack([ConvLayer(rng.normal(size=(8, 1, 3)))]), rng.random((60, 1, 10)), pack=1)
    names = [name for name, _ in groupby(step.name for step in run.steps() if step.name != "verdict")]
    assert names[-4:] == ["check", "trim", "pass", "check"]


def test_runs_tell_the_calibrations_accuracy_and_age(calibrated):
    made = calibrated.runs.open().summary
    assert json.loads((calibrated.data_dir / "calibrations" / made["calibration"]).read_text())["accuracy_bits"] > 10
    wait(calibrated, 8)
    jobs.calibrate_drift(calibrated)
    wait(calibrated, 1)
    summary = jobs.set_weights(calibrated, np.zeros((3, 4))).summary
    assert summary["calibration_bits"] == made["accuracy_bits"]
    ages_h = summary["calibration_age_seconds"] / 3600, summary["drift_age_seconds"] / 3600
    assert ages_h == pytest.approx((9, 1), abs=0.1)


def test_a_trim_from_before_a_long_pause_is_not_trusted(calibrated, tmp_path):
    dead = {"kind": "disconnect", "instrument": "radar_osa", "at_s": 110, "for_s": 1e6}
    with pytest.raises(InstrumentError, match="radar_osa"):
        jobs.calibrate_drift(Lab(write_lab(tmp_path, faults(dead))))
    with pytest.raises(Drifted, match="a ring has moved by 8 pm"):
        jobs.resume(Lab(write_lab(tmp_path, faults({"kind": "warm", "kelvin": 0.1}))))


def test_the_floor_is_that_of_dac_steps_and_fast_temperature(make_lab):
    """For equal, lone Lorentzians it has a closed form."""
    plain = dict.fromkeys(["splitting_linewidths", "ripple_db", "envelope_db_at_10_nm", "heater_spread"], 0)
    lab = make_lab(twin(q=[8000, 8000], peak_drop=[0.8, 0.8], resistance_rise=[0, 0], **plain))
    jobs.calibrate_rings(lab)
    run = jobs.verify_weights(lab, vectors=100)
    level = 0.15 + 0.75 * run.arrays["commanded"]
    per_nm = 4 * level**2 * np.sqrt(1 / level - 1) / (1551.8 / 8000)
    variance_nm2 = (2 * 0.2 * run.arrays["volts"] * 10 / 65536) ** 2 / 12 + 8e-5**2
    assert run.summary["true_floor_bits"] == pytest.approx(
        np.log2(0.75 / np.sqrt(np.mean(per_nm**2 * variance_nm2))), abs=0.2
    )


@pytest.mark.parametrize("calibrated", ["curves"], indirect=True)
def test_curves_cannot_be_trimmed(calibrated):
    for job in (jobs.calibrate_drift, lambda lab: jobs.verify_weights(lab, trim=True)):
        with pytest.raises(CalibrationError, match=r"is by curves.*--method model"):
            job(calibrated)
    with pytest.raises(InputError, match="add --trim"):
        jobs.set_weights(calibrated, np.zeros((3, 4)), through="scope")
    assert len(calibrated.runs.ids()) == 1


def test_the_commands_and_the_report(calibrated, tmp_path):
    assert write_report([calibrated.runs.open()], tmp_path / "report.html").read_text().count("<figure>") == 4
    assert result_of("weights", "verify", "--trim", "--vectors", 10, cwd=tmp_path)["true_accuracy_bits"] > 9.8
    assert "drift_pm" in lightloop("calibrate", "drift", "--through", "scope", cwd=tmp_path).stdout
