"""The delay and modulator calibrations, and a torch network with the chip in its loop."""

import weakref

import numpy as np
import pytest
import torch
from conftest import result_of, write_lab
from scipy.special import j1
from torch import nn

from lightloop.app import jobs
from lightloop.app.calibrated import calibrated_run
from lightloop.app.on_chip import on_chip
from lightloop.app.report import write_report
from lightloop.calibration import CalibrationError
from lightloop.drivers import BenchChanged, InputError
from lightloop.lab import Lab
from lightloop.physics.signals import rounded, sample, sample_filtered, sample_periodic
from lightloop.procedures.conv_stack import ConvLayer, ConvStack
from lightloop.procedures.taps import Taps
from lightloop.sims.radar_bench import RadarPhysics

MANUAL = {f"instruments.delay_{n}": {"driver": "manual_delay", "travel_ps": 560} for n in (1, 2)}


@pytest.mark.parametrize(("changes", "layer"), [({}, 0), (MANUAL, 1)], ids=["motorised", "manual"])
def test_delays_are_corrected_to_2_ps_and_the_next_run_starts_there(calibrated, tmp_path, rng, changes, layer):
    lab = Lab(write_lab(tmp_path, changes))
    summary = (run := jobs.calibrate_delays(lab, layer=layer)).summary
    with lab.radar() as bench:
        physics = bench._station._twins.bench.physics
    paths_ps = physics._path_ps - [0, 200, 400]
    assert summary["late_before_ps"] == pytest.approx(paths_ps - paths_ps[0], abs=1)
    assert np.abs(summary["true_late_ps"]).max() < 2 < np.abs(summary["late_before_ps"]).max()
    gains = np.array(summary["gains_v"])
    assert gains[:, 1] / gains[:, 0] == pytest.approx(physics._channel_power[2] / physics._channel_power[1], rel=0.01)
    assert "<figure>" in write_report([run], tmp_path / "report.html").read_text()

    later = jobs.acquire(lab, ConvStack([ConvLayer([[[1, 2, 3]]])]), rng.random((1, 1, 30)))
    lines = [request.values["bank"] for request in later.requests() if request.action == "delay"]
    assert len(lines) == len(set(lines))


def test_a_manual_line_that_cannot_be_set_to_2_ps_is_named(calibrated, tmp_path, monkeypatch):
    lines_ps = RadarPhysics._lines_ps

    def seized(physics):
        """Its tap stays 10 ps late."""
        return np.append(lines_ps(physics)[:2], 410 + lines_ps(physics)[0] + physics._path_ps[0] - physics._path_ps[2])

    monkeypatch.setattr(RadarPhysics, "_lines_ps", seized)
    with pytest.raises(CalibrationError, match=r"tap 2 stays \+\d+\.\d ps off after delay_2"):
        jobs.calibrate_delays(Lab(write_lab(tmp_path, MANUAL)))
    assert not list(tmp_path.glob("*/calibrations/delays*"))


def test_the_modulators_response_is_its_closed_form_and_is_made_straight(make_lab, tmp_path, rng):
    lab = make_lab({"simulation.radar": {"v_pi": 1.1, "bias_spread_rad": 0}})
    jobs.calibrate_rings(lab)
    run = jobs.calibrate_modulators(lab)
    level, drive = run.arrays["level"], np.pi * 0.4 / 1.1 * 125 / 127
    sideband = j1(drive * 2 ** (-0.5 * (10 / 25) ** 2) * np.sqrt(0.04 + 0.96 * level)) ** 2
    for found, power in zip(run.arrays["response_before"], (sideband, np.sin(drive * (2 * level - 1))), strict=True):
        assert found == pytest.approx(np.tile((power - power[0]) / np.ptp(power), (2, 1)), abs=0.004)
    assert np.max(run.summary["bend_after"]) < 0.0012 < 0.015 < np.min(run.summary["bend_before"])
    assert "<figure>" in write_report([run], tmp_path / "report.html").read_text()

    jobs.calibrate_delays(lab)
    later = jobs.acquire(lab, ConvStack([ConvLayer([[[1, -2, 3]]])]), rng.random((4, 1, 30)))
    assert np.array_equal(next(later.steps("known")).value["drives"]["10 GHz sideband"], run.arrays["drive"][0])
    assert later.summary["nrmse"] < 0.015


def test_an_overdriven_modulator_is_named(make_lab):
    lab = make_lab({"simulation.radar.v_pi": 0.6, "radar.layers.0.sideband_ghz": 0})
    jobs.calibrate_rings(lab)
    with pytest.raises(CalibrationError, match=r"input 0 turns back .* lower playback_vpp"):
        jobs.calibrate_modulators(lab)


@pytest.mark.parametrize("cycles_per_sample", [0, 1 / 3, -1 / 6])
def test_rounding_errors_cancel_at_the_carrier(rng, cycles_per_sample):
    signal = np.append(rng.uniform(-1, 1, 5998), [1, -1])
    codes = 127 * rounded(signal, 127, cycles_per_sample)
    assert np.abs(codes).max() <= 127
    assert codes == pytest.approx(np.rint(codes))
    assert abs((codes - 125 * signal) @ np.exp(2j * np.pi * cycles_per_sample * np.arange(6000))) < 3  # or about 22


@pytest.mark.parametrize(("step", "tolerance"), [(1, 1e-5), (0.5, 0.01), (1.1, 0.01), (2.5, 0.01)])
def test_a_filter_between_samples_is_the_sum_of_its_points(rng, step, tolerance):
    signal, kernel = np.convolve(rng.random(500), [0.25, 0.5, 0.25]), rng.normal(size=17)
    index = rng.uniform(40, 460, (2, 50))
    points = sample(signal, index[..., None] + step * np.arange(-8, 9))
    assert sample_filtered(signal, index, kernel, step) == pytest.approx(points @ kernel, abs=tolerance)


def test_a_periodic_signal_is_sampled_from_its_spectrum(rng):
    signal, index = rng.random(64), rng.uniform(-64, 128, 100)
    assert sample_periodic(np.fft.rfft(signal), index) == pytest.approx(sample(np.tile(signal, 5), index + 128))


def test_any_network_runs_forward_on_the_chip_and_backward_through_its_model(calibrated):
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv1d(1, 3, 5, padding="same"),
        nn.Tanh(),
        nn.AvgPool1d(2),
        nn.Conv1d(3, 2, 3),
        nn.Flatten(),
        nn.Linear(36, 1),
    )
    inputs = torch.randn(16, 1, 40)
    with on_chip(calibrated, network) as chip:
        (measured := chip(inputs)).square().sum().backward()
    ours = [parameter.grad.clone() for parameter in network.parameters()]
    network.zero_grad()
    (digital := network(inputs)).square().sum().backward()
    assert 0 < (measured - digital).norm() < 0.03 * digital.norm()
    for got, parameter in zip(ours, network.parameters(), strict=True):
        assert (got - parameter.grad).norm() < 0.05 * parameter.grad.norm()
    assert calibrated.runs.open(chip.run).summary["convolutions"] == 2
    with pytest.raises(InputError, match="the bench is closed"):
        chip(inputs)


def test_kernels_are_fine_tuned_with_the_chip_in_the_loop(calibrated, tmp_path):
    torch.manual_seed(0)
    conv, wanted, inputs = nn.Conv1d(1, 1, 3, bias=False), torch.tensor([[[0.5, -1.0, 0.25]]]), torch.randn(8, 1, 50)
    optimiser = torch.optim.SGD(conv.parameters(), 0.4)
    with on_chip(Lab(write_lab(tmp_path, {"radar.layers.0.sideband_ghz": 0})), conv) as chip:
        for _ in range(5):
            optimiser.zero_grad()
            nn.functional.mse_loss(chip(inputs), nn.functional.conv1d(inputs, wanted)).backward()
            optimiser.step()
    assert conv.weight.numpy(force=True) == pytest.approx(wanted.numpy(), abs=0.02)
    assert len(calibrated.runs.open(chip.run).requests()) == 4  # the operator sets up once


def test_a_long_run_lets_go_of_its_earlier_alignments(calibrated):
    with calibrated_run(calibrated, "alignments", 0) as job:
        chain = job.chain()
        chain.find(taps := chain.taps(chain.player(job.bench.config.layers[1])))
        held = weakref.ref(taps)
        del taps
        assert (held(), chain.captures) == (None, 8)


def some_layer(rng, inputs=20):
    return ConvStack([ConvLayer(rng.normal(size=(3, 2, 3)))]), rng.random((inputs, 2, 47))


def change_drive(monkeypatch, change):
    """Multiply the spectrum of the second input's drive by `change(frequency_hz)`."""
    drives = RadarPhysics._drives

    def changed(physics, frequency_hz, *more):
        spectra = drives(physics, frequency_hz, *more)
        spectra[2] *= change(frequency_hz)
        return spectra

    monkeypatch.setattr(RadarPhysics, "_drives", changed)


@pytest.mark.parametrize("late_ps", [25, -700])
def test_unequal_cables_to_the_modulators_are_made_up_for(calibrated, monkeypatch, rng, late_ps):
    change_drive(monkeypatch, lambda hz: np.exp(-2j * np.pi * hz * late_ps * 1e-12))
    assert jobs.acquire(calibrated, *some_layer(rng)).summary["nrmse"] < 0.02
    assert np.diff(jobs.calibrate_delays(calibrated).summary["inputs_late_ps"]) == pytest.approx(late_ps, abs=2)


def test_live_echoes_cannot_be_and_are_refused(calibrated, monkeypatch):
    change_drive(monkeypatch, lambda hz: np.exp(-2j * np.pi * hz * 1e-9))
    with pytest.raises(CalibrationError, match="ps later on input 1"):
        jobs.run_radar(calibrated, scenes=1, echoes=100, epochs=1)


def test_a_modulator_on_its_falling_slope_serves_as_well(calibrated, tmp_path, monkeypatch, rng):
    change_drive(monkeypatch, lambda hz: -1)
    lab = Lab(write_lab(tmp_path, {"radar.layers.0.sideband_ghz": 0}))
    assert jobs.acquire(lab, *some_layer(rng)).summary["nrmse"] < 0.015


@pytest.mark.parametrize("path_ns", [-55, 1900])
def test_the_signal_may_come_before_the_trigger_or_long_after(calibrated, monkeypatch, rng, path_ns):
    build = RadarPhysics.__init__

    def shifted(physics, *given):
        build(physics, *given)
        physics._path_ps += 1e3 * path_ns

    monkeypatch.setattr(RadarPhysics, "__init__", shifted)
    assert jobs.acquire(calibrated, *some_layer(rng, 300)).summary["nrmse"] < 0.02


def test_a_step_in_temperature_during_a_layer_costs_one_waveform(calibrated, tmp_path, rng):
    stack, inputs = some_layer(rng)
    middle_s = [step.bench_s for step in jobs.acquire(calibrated, stack, inputs, pack=2).steps("pass")][30]
    lab = Lab(write_lab(tmp_path, {"simulation.faults": [{"kind": "warm", "kelvin": 0.1, "at_s": middle_s}]}))
    summary = jobs.acquire(lab, stack, inputs, pack=2).summary
    assert (summary["retaken"], summary["nrmse"] < 0.015) == (1, True)


def test_heaters_swapped_since_the_calibration_stop_an_acquisition(calibrated, tmp_path, rng):
    lab = Lab(
        write_lab(tmp_path, {"simulation.faults": [{"kind": "swapped_heaters", "bank": 0, "ring": 0, "other": [0, 1]}]})
    )
    for job in (lambda: jobs.acquire(lab, *some_layer(rng)), lambda: jobs.calibrate_drift(lab, through="scope")):
        with pytest.raises(CalibrationError, match="bank 0"):
            job()


def test_a_run_that_stays_far_from_its_digital_result_is_not_stored(calibrated, monkeypatch, rng):
    read = Taps.read
    monkeypatch.setattr(Taps, "read", lambda *given, **labels: 1.2 * read(*given, **labels))
    with pytest.raises(BenchChanged, match="layer 0 misses its digital result"):
        jobs.acquire(calibrated, *some_layer(rng))
    assert not list(calibrated.runs.open().steps("pass"))


def test_a_signal_too_wide_for_the_awg_is_named(calibrated, tmp_path, rng):
    lab = Lab(write_lab(tmp_path, {"radar.layers.0.tap_spacing_ps": 100}))
    with pytest.raises(CalibrationError, match=r"distorts the pilot .* Widen tap_spacing_ps"):
        jobs.acquire(lab, *some_layer(rng))


def test_a_trim_through_the_scope_leaves_the_bench_set_for_its_layer(calibrated, tmp_path):
    lab = Lab(write_lab(tmp_path, MANUAL))
    positions_ps = jobs.calibrate_delays(lab).summary["positions_ps"]
    requests = jobs.set_weights(lab, np.ones((3, 4)), layer=0, trim=True, through="scope").requests()
    assert [item.values["delay_ps"] for item in requests if item.action == "delay"] == pytest.approx(
        positions_ps, abs=1
    )
    assert [item.values["mode"] for item in requests if item.action == "modulation"] == ["upper sideband"]


def test_a_convolution_that_does_more_is_refused_before_any_capture(calibrated):
    class Doubled(nn.Conv1d):
        def forward(self, input):
            return 2 * super().forward(input)

    with pytest.raises(InputError, match="does more than a convolution"), on_chip(calibrated, Doubled(1, 1, 3)) as chip:
        chip(input=torch.randn(1, 9))
    assert not calibrated.runs.open().requests()


def test_calibrate_modulators_takes_both_benches_only_on_twins(calibrated, tmp_path):
    assert {"bend_after", "drives_vpp"} <= set(result_of("calibrate", "modulators", cwd=tmp_path))
    real = {f"instruments.{name}.address": f"http://{name}" for name in ("filter_0", "filter_1", "frequency_osa")}
    lab = Lab(write_lab(tmp_path, real | {"instruments.frequency_awg.address": "TCPIP::a::INSTR"}))  # none is opened
    with pytest.raises(InputError, match="choose with --bench"):
        jobs.modulator_jobs(lab, None)
    assert jobs.modulator_jobs(lab, "radar") == {"radar": jobs.calibrate_modulators}
