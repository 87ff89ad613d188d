"""The radar bench's twins, through their drivers: mistakes give what they would in the lab."""

import numpy as np
import pytest

from lightloop import drivers
from lightloop.app import jobs
from lightloop.calibration import Calibrations

SQUARE = {1: drivers.Waveform(np.sign(np.sin(np.arange(2560) * 2 * np.pi / 256)), 0.8)}


@pytest.fixture
def lit(calibrated):
    """Every ring at weight 1, and a square wave on input 0."""
    with calibrated.radar() as bench:
        curves = Calibrations(calibrated.data_dir).latest(bench.fingerprint()).map
        bench.wire("playback")
        bench.modulate(0)
        bench.heat(curves.to_volts(np.ones((3, 4))))
        bench.play(SQUARE)
        yield bench


def swing(bench):
    return np.ptp(bench.capture((0, 20e-9)).volts)


def test_a_forgotten_output_gives_a_flat_trace(lit):
    assert swing(lit) > 0.015
    lit.awg.write(":OUTP1 OFF")
    assert swing(lit) < 0.001


def test_the_wrong_light_gives_a_flat_trace(lit):
    lit.light("broadband")
    assert swing(lit) < 0.001


def test_no_trigger_is_an_error_and_leaves_the_scope_answering(lit):
    lit.awg.write(":OUTP3 OFF")
    with pytest.raises(drivers.InstrumentError, match="no trigger"):
        swing(lit)
    assert "DSOS" in lit.scope.query("*IDN?")
    lit.awg.mute()
    with pytest.raises(drivers.InputError, match="the AWG is off"):
        swing(lit)


def test_a_waveform_changed_in_place_is_played(lit):
    waveforms = {1: drivers.Waveform(SQUARE[1].samples.copy(), 0.8)}
    lit.play(waveforms)
    waveforms[1].samples[:] = 0
    lit.play(waveforms)
    assert swing(lit) < 0.001


def test_the_osa_says_why_a_query_got_no_answer(lit):
    with pytest.raises(drivers.InstrumentError, match="refused: a command error"):
        lit.osa.query(":BAD?")


def test_a_clipped_trace_is_an_error(lit):
    lit.scope.configure(channel=1, range_v=(0, 0.02), window_s=(0, 1e-8), trigger="AUX", trigger_level_v=0)
    with pytest.raises(drivers.InstrumentError, match="clipped"):
        lit.scope.capture()


def test_single_shot_noise_is_one_percent_of_a_channel(lit):
    lit.awg.write(":OUTP1 OFF")
    lit.scope.configure(channel=1, range_v=(0, 0.1), window_s=(0, 1e-6), trigger="AUX", trigger_level_v=0)
    assert lit.scope.capture().volts.std() == pytest.approx(0.01 * 0.02, rel=0.05)


def test_a_heater_moves_its_ring_red_and_its_neighbour_by_5_percent(make_lab):
    with make_lab({"simulation.radar": {"cold_offset_rms_nm": 0, "heater_spread": 0, "ripple_db": 0}}).radar() as bench:
        bench.light("broadband")

        def peaks_nm(volts):
            bench.heat(np.array([[0, 0, 0, volts], [0] * 4, [0] * 4]))
            spectrum = bench.sweep(1552, 1557)
            halves = (spectrum.wavelength_nm < 1553.8, spectrum.wavelength_nm > 1553.8)
            weights = np.maximum(spectrum.power_mw - 0.5 * spectrum.power_mw.max(), 0)
            return np.array([np.average(spectrum.wavelength_nm, weights=weights * half) for half in halves])

        neighbour, own = peaks_nm(np.sqrt(7.0)) - peaks_nm(0.0)
    assert own == pytest.approx(7 * 0.2, rel=0.03)
    assert 0.04 < neighbour / own < 0.07


def test_twins_keep_their_state_between_commands(calibrated):
    held = jobs.set_weights(calibrated, np.full((3, 4), 0.5), hold=True).summary
    with calibrated.radar() as bench:
        assert bench.clock.now() > 400
        assert bench.evs.volts() == pytest.approx(np.ravel(held["volts"]), abs=3e-4)
        bench.delay([10, 20, 30])
    with calibrated.radar() as bench:
        assert bench.delay_lines[2].position_ps() == 30
