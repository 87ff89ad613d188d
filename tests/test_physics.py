"""The device equations against closed forms and other libraries."""

import numpy as np
import pytest
import torch
from scipy.signal import hilbert
from scipy.special import jv

from lightloop.physics import echoes, modulators, rings, signals, units


def test_ring_equals_the_sum_of_its_round_trips():
    r, a, phase = 0.93, 0.97, np.linspace(-np.pi, np.pi, 101)
    trip = a * np.exp(1j * phase)
    series = sum((r * r * trip) ** n for n in range(400))
    through, drop = rings.add_drop(phase, np.array(r), np.array(a))
    assert drop == pytest.approx(np.abs((1 - r**2) * np.sqrt(trip) * series) ** 2)
    assert through == pytest.approx(np.abs(r - (1 - r**2) * r * trip * series) ** 2)


@pytest.mark.parametrize(("q", "peak"), [(4000, 0.7), (8000, 0.9)])
def test_ring_has_its_peak_linewidth_and_fsr(q, peak):
    width, length = 1550 / q, 1550**2 / 10
    coefficients = rings.ring_coefficients(np.array(10 / width), np.array(peak))

    def drop(nm):
        return rings.add_drop(rings.round_trip_phase(np.array(nm), np.array(1550.0), length), *coefficients)[1]

    assert drop(1550.0) == pytest.approx(peak)
    assert drop([1550 - width / 2, 1550 + width / 2]) == pytest.approx(peak / 2, rel=1e-3)
    assert drop(1550 + width) == pytest.approx(peak / 5, rel=5e-3)  # a Lorentzian
    assert drop(1 / (1 / 1550 - 1 / length)) == pytest.approx(peak)


def test_a_lossless_bank_conserves_power_and_a_lossy_one_loses_it(rng):
    phase, coupling = rng.normal(0, 0.2, (4, 500)), rng.uniform(0.9, 0.97, (4, 1))
    assert sum(rings.bank(*rings.add_drop(phase, coupling, np.ones(1)))) == pytest.approx(1)
    assert np.all(sum(rings.bank(*rings.add_drop(phase, coupling, np.array(0.98)))) < 1)


def test_heater_power_obeys_ohms_law_at_its_hot_resistance():
    power_mw = rings.heater_power_mw(np.array(9.0), np.array(1000.0), np.array(6e-4))
    assert power_mw == pytest.approx(81e3 / (1000 * (1 + 6e-4 * power_mw)))


@pytest.mark.parametrize("drive", [0.0, 0.3, 1.4347, 3.0])
def test_phase_modulator_sidebands_are_bessel_functions(drive):
    assert modulators.phase_sidebands(drive, 8) == pytest.approx(jv(np.arange(-8, 9), drive), abs=1e-12)


def test_carrier_and_first_sideband_are_equal_at_the_papers_drive():
    lower, carrier, upper = np.abs(modulators.phase_sidebands(1.4347, 1))
    assert (lower, upper) == pytest.approx((carrier, carrier), rel=1e-4)


def test_phase_modulation_conserves_power_and_shifts_the_right_way(rng):
    field = np.zeros(1001, complex)
    field[450:550] = rng.normal(size=100) + 1j * rng.normal(size=100)
    mixed = modulators.mix(field, modulators.phase_sidebands(1.4347, 12, 0.03j), 34)
    assert np.sum(np.abs(mixed) ** 2) == pytest.approx(np.sum(np.abs(field) ** 2))
    line = modulators.mix(np.eye(201)[100], modulators.phase_sidebands(1.0, 6), 34)
    assert line[[66, 100, 134]] == pytest.approx(jv([-1, 0, 1], 1.0))


def test_amplitude_modulators_reach_their_extremes():
    assert modulators.intensity(np.pi * np.array([-0.5, 0, 0.5]), extinction=0.01) == pytest.approx([0.01, 0.505, 1])
    assert modulators.single_sideband(np.array([0, 1.8412])) == pytest.approx([0, 1])


def test_ideal_taps_equal_conv1d(rng):
    inputs, kernel = rng.random((2, 64)), rng.random((2, 3))
    frequency = np.fft.rfftfreq(64, 200e-12)
    summed = signals.delay_and_sum(np.fft.rfft(inputs), frequency, kernel.T[::-1], np.arange(3) * 200e-12)
    expected = torch.nn.functional.conv1d(torch.tensor(inputs)[None], torch.tensor(kernel)[None])[0, 0]
    assert np.fft.irfft(summed)[2:] == pytest.approx(expected.numpy())


def test_filters_and_pulses_are_3_db_down_at_their_bandwidth():
    assert signals.low_pass(np.array(8e9), 8e9) ** 2 == pytest.approx(0.5)
    spectrum = np.abs(np.fft.rfft(echoes.pulse_envelope(np.arange(-500, 500) * 1e-11, 4e9))) ** 2
    assert spectrum[20] / spectrum[0] == pytest.approx(0.5)  # 2 GHz either side of the carrier


def test_analytic_signal_equals_scipys():
    tone = np.sin(2 * np.pi * 40 * np.arange(256) / 256) * np.hanning(256) ** 2
    assert signals.analytic(np.fft.rfft(tone), 256) == pytest.approx(hilbert(tone), abs=1e-6)


def test_ten_ghz_is_80_pm_to_the_blue():
    assert units.sideband_nm(1550.0, 10) == pytest.approx(1550 - 0.0801, abs=1e-4)


def test_sub_echoes_add_with_their_rf_phase():
    def power(gap_s):
        return echoes.echo_power(np.array([-gap_s, gap_s]) / 2, np.ones(2), np.zeros(1), 10e9, 1e6)[0]

    assert (power(50e-12), power(100e-12)) == pytest.approx((0, 4), abs=1e-6)


def test_a_plate_shadows_the_one_behind_it():
    folded = np.array([(-0.1, -0.3), (-0.1, 0.3), (0.1, 0.2), (0.1, -0.2)])
    delays_s, amplitudes = echoes.sub_echoes(folded, 0)
    assert delays_s == pytest.approx(-0.2 / units.LIGHT_M_PER_S)
    assert amplitudes == pytest.approx(0.5)
    assert np.ptp(echoes.sub_echoes(echoes.LETTERS["I"], 30)[0]) == pytest.approx(2 * 0.3 / units.LIGHT_M_PER_S)
