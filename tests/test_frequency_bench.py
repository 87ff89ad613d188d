"""The frequency bench's twins, through their drivers."""

import numpy as np
import pytest
from scipy.special import jv

from lightloop import drivers
from lightloop.physics.units import thz_to_nm
from lightloop.sims.frequency_bench import FrequencyPhysics

QUIET = {"jitter_rad": 0, "mode_noise": 0, "drift_rad_in_an_hour": 0, "snr_db": 70}
IDEAL = QUIET | dict.fromkeys(
    ["amplitude_spread", "path_phase_rad", "v_pi_spread", "phase_nonlinearity", "phase_loss_db", "mode_gain_spread"], 0
)
MODES_NM = thz_to_nm(np.array([193.449, 193.483, 193.517, 193.551]))


@pytest.mark.parametrize("osa", ["waveanalyzer", "aq6370"])
def test_an_ideal_circuit_follows_the_papers_equations(make_lab, rng, osa):
    changes = {"simulation.frequency": IDEAL | {"second_harmonic_dbc": -200}, "instruments.frequency_osa.driver": osa}
    mixing = jv(np.subtract.outer(np.arange(4), np.arange(4)), 1.4347)
    phases = rng.uniform(0, 2 * np.pi, (6, 2, 4))
    expected = np.array([np.abs(mixing @ (np.exp(1j * w[1]) * (mixing @ np.exp(1j * w[0])))) ** 2 for w in phases])
    with make_lab(changes).frequency() as bench:
        measured = np.array([bench.read(setting) for setting in phases])
    expected = expected[:, [0, 2, 1]] * 0.1442 / 4 * 10**-1.56  # 144.2 µW in four modes, less 15.6 dB
    kept = measured.sum() / expected.sum()
    assert 0.85 < kept < 1  # a mode's skirts miss the second filter and the band that is read
    assert measured == pytest.approx(kept * expected, rel=0.01, abs=0.005 * expected.mean())


def test_a_sweep_begun_before_the_filter_settles_is_stale(make_lab):
    with make_lab({"simulation.frequency": QUIET}).frequency() as bench:
        bench.read(np.zeros((2, 4)))

        def total():
            return bench.osa.sweep(1548.5, 1550.1).band_power_mw(MODES_NM, 0.1).sum()

        before = total()
        bench.filters[0].load([], wait=False)
        assert total() == pytest.approx(before, rel=1e-3)
        bench.filters[0].wait_settled()
        assert total() < before / 1000


def test_each_reading_belongs_to_its_own_phases(make_lab, rng):
    with make_lab({"simulation.frequency": QUIET}).frequency() as bench:
        for phases in rng.uniform(0, 2 * np.pi, (20, 2, 4)):
            first = bench.read(phases)
            bench.clock.sleep(5 + rng.random())
            assert first == pytest.approx(bench.read(phases), rel=1e-2, abs=1e-7)


def test_path_phases_last_between_commands_until_the_reference_stops(make_lab):
    lab, readings = make_lab({"simulation.frequency": QUIET}), []
    for stop in (False, True, False):
        with lab.frequency() as bench:
            readings.append(bench.read(np.zeros((2, 4))))
            if stop:
                bench.awg.write(":ABOR")
    assert readings[1] == pytest.approx(readings[0], rel=1e-2)
    assert readings[2] != pytest.approx(readings[0], rel=0.1)


def test_a_dark_reading_is_an_error(make_lab):
    with make_lab().frequency() as bench:
        bench.read(np.zeros((2, 4)))
        bench.filters[0].load([])
        bench.filters[0].load = lambda bands, wait: False
        with pytest.raises(drivers.InstrumentError, match="frequency_osa sees no modes"):
            bench.read(np.zeros((2, 4)))


def test_noise_about_zero_is_never_taken_for_light(lab, rng, monkeypatch):
    monkeypatch.setattr(FrequencyPhysics, "spectrum_mw", lambda physics, time, nm, resolution: rng.normal(size=nm.size))
    with lab.frequency() as bench:
        for _ in range(50):
            with pytest.raises(drivers.InstrumentError, match="sees no modes"):
                bench.read(np.zeros((2, 4)))


def test_a_reading_turns_the_drives_back_on(make_lab):
    with make_lab({"simulation.frequency": QUIET}).frequency() as bench:
        before = bench.read(np.zeros((2, 4)))
        bench.awg.mute()
        assert bench.read(np.zeros((2, 4))) == pytest.approx(before, rel=1e-2)
