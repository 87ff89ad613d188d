import numpy as np
import pytest
import torch
from conftest import paper_stack, write_lab
from torch import nn

from lightloop.app import jobs
from lightloop.calibration import CalibrationError
from lightloop.drivers import InputError, LimitError
from lightloop.lab import Lab
from lightloop.procedures.conv_stack import ConvLayer, ConvStack
from lightloop.sims.radar_bench import RadarPhysics

# No noise, drift or crosstalk, and modulators driven where they are straight. Gains and delays stay unknown.
IDEAL = {
    "simulation.noise": False,
    "simulation.radar": {"v_pi": 6, "q": [8000, 8000], "resistance_rise": [0, 0]}
    | dict.fromkeys(["neighbour_crosstalk", "least_crosstalk", "ripple_db", "jitter_ps", "bias_spread_rad"], 0),
}
FAINT = {"radar.capture.range_v": [-0.01, 0.01]}  # a weakly driven sideband would span only a few of the scope's codes


def error(run, expected):
    measured = run.arrays[f"measured_{len(run.summary['layer_nrmse']) - 1}"]
    assert measured.shape == expected.shape
    return np.linalg.norm(measured - expected.numpy(force=True)) / np.linalg.norm(expected.numpy(force=True))


@pytest.mark.parametrize("sideband_ghz", [0, 10, -10])
@pytest.mark.parametrize(("shape", "stride", "padding"), [((4, 2, 3), 2, 0), ((2, 3, 5), 3, 2), ((1, 1, 1), 1, 0)])
def test_an_ideal_chip_equals_conv1d(make_lab, rng, sideband_ghz, shape, stride, padding):
    lab = make_lab(IDEAL | {"radar.layers.0.sideband_ghz": sideband_ghz} | (FAINT if sideband_ghz else {}))
    jobs.calibrate_rings(lab)
    weight, bias, inputs = rng.normal(size=shape), rng.normal(size=shape[0]), rng.normal(size=(2, shape[1], 40))
    run = jobs.acquire(lab, ConvStack([ConvLayer(weight, bias, stride, padding)]), inputs)
    expected = nn.functional.conv1d(*map(torch.tensor, (inputs, weight, bias)), stride, padding)
    # The AWG still has 8 bits and a bandwidth, and squaring a sideband magnifies both.
    assert error(run, expected) < (0.05 if sideband_ghz else 0.015)
    assert run.summary["nrmse"] == pytest.approx(error(run, expected))


@pytest.mark.parametrize("awg", ["m8195a", "m8194a"])
def test_a_torch_stack_runs_with_relu_between_its_layers(make_lab, rng, awg):
    lab = make_lab(IDEAL | {"radar.layers.0.sideband_ghz": 0, "instruments.radar_awg.driver": awg})
    jobs.calibrate_rings(lab)
    torch.manual_seed(0)
    convs = [nn.Conv1d(channels, 4, 3, 2, bias=False) for channels in (2, 4, 4)]
    network = nn.Sequential(convs[0], nn.ReLU(), convs[1], nn.ReLU(), convs[2]).double()
    inputs = rng.normal(size=(2, 2, 80))
    assert error(jobs.acquire(lab, ConvStack.from_torch(network), inputs), network(torch.tensor(inputs))) < 0.04


def test_the_papers_network_takes_24_captures_an_input_and_sets_each_layer_up(calibrated, rng):
    run = jobs.acquire(calibrated, paper_stack(rng), rng.random((3, 2, 47)))
    assert run.summary["check_readings"] == len(list(run.steps("check"))) == 14
    assert (run.summary["passes"], run.summary["captures"]) == (12, 3 * 24 + 34 + 14)
    assert [step.inputs["sign"] for step in run.steps("pass")] == [1, -1] * 36
    assert run.summary["layer_nrmse"][0] < 0.15
    assert [(request.action, *request.values.values()) for request in run.requests()] == [
        ("light", "lasers"),
        ("delay", 0, 80.0),
        ("wiring", "playback"),
        ("modulation", "upper sideband"),
        ("modulation", "intensity"),
    ]
    assert run.dataset()["measured_1"].sizes == {"input": 3, "channel_1": 4, "sample_1": 11}


def test_manual_lines_are_trimmed_through_the_operator(calibrated, tmp_path, rng):
    manual = {f"instruments.delay_{n}": {"driver": "manual_delay", "travel_ps": 560} for n in (1, 2)}
    run = jobs.acquire(Lab(write_lab(tmp_path, manual)), paper_stack(rng), rng.random((1, 2, 47)))
    last_line = [request.values["delay_ps"] for request in run.requests() if request.values.get("bank") == 2]
    assert last_line[3] - last_line[1] == pytest.approx(400, abs=5)
    assert run.summary["layer_nrmse"][0] < 0.15


def test_a_line_that_was_not_turned_is_noticed(calibrated, rng, monkeypatch):
    volts = RadarPhysics.volts

    def stuck(physics, *arguments):
        physics.motors[1] = lambda: 150.0
        return volts(physics, *arguments)

    monkeypatch.setattr(RadarPhysics, "volts", stuck)
    with pytest.raises(CalibrationError, match="tap 1 did not follow delay_1"):
        jobs.acquire(calibrated, paper_stack(rng), rng.random((1, 2, 47)))


def test_a_sparse_kernel_keeps_its_gain(calibrated, rng):
    inputs = rng.random((1, 1, 200))
    measured = jobs.acquire(calibrated, ConvStack([ConvLayer([[[1]]])]), inputs).arrays["measured_0"]
    assert measured.sum() == pytest.approx(inputs.sum(), rel=0.05)


def test_a_tap_spacing_at_the_end_of_the_travel_can_still_be_trimmed(make_lab, rng):
    for seed in range(1, 5):
        lab = make_lab({"radar.layers.0": {"tap_spacing_ps": 450, "sideband_ghz": 0}}, sim_seed=seed)
        jobs.calibrate_rings(lab)
        assert jobs.acquire(lab, ConvStack([ConvLayer([[[1, 2, 3]]])]), rng.random((1, 1, 30))).summary["nrmse"] < 0.15


def test_channels_of_very_different_size_and_empty_ones_work(calibrated, rng):
    inputs = rng.random((2, 2, 30)) * [[1e4], [1e-3]] * [[[1]], [[0]]]
    run = jobs.acquire(calibrated, ConvStack([ConvLayer([[[1e-4, 0, 0], [0, 0, -1e3]]])]), inputs)
    assert run.summary["nrmse"] < 0.2
    assert not run.arrays["measured_0"][1].any()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (np.zeros((1, 3, 40)), r"shape \(inputs, 2, samples\)"),
        (np.zeros((1, 2, 6)), "too short for layer 1"),
        (np.full((1, 2, 40), np.inf), "finite"),
    ],
)
def test_bad_inputs_are_refused_before_a_run_begins(lab, rng, inputs, message):
    with pytest.raises(InputError, match=message):
        jobs.acquire(lab, paper_stack(rng), inputs)
    assert not lab.data_dir.exists()


def test_an_input_too_long_for_the_awg_is_refused_before_anything_moves(calibrated, tmp_path, rng):
    lab = Lab(write_lab(tmp_path, {"instruments.radar_awg.driver": "m8194a"}))
    with pytest.raises(LimitError, match="over the limit of 524,288"):
        jobs.acquire(lab, paper_stack(rng), np.zeros((1, 2, 30_000)))
    assert not lab.runs.open().requests()
    with pytest.raises(InputError, match="lasts over 250 µs"):
        jobs.acquire(calibrated, paper_stack(rng), np.zeros((1, 2, 1_300_000)))


def test_a_model_survives_its_file(tmp_path, rng):
    model = ConvStack([ConvLayer(rng.normal(size=(2, 1, 3)), [1, 2], 2, 1)])
    model.save(tmp_path / "model.json")
    assert ConvStack.load(tmp_path / "model.json").as_json() == model.as_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("PK\x03", "not a JSON model"),
        ('{"version": 2, "layers": []}', '"version": 1'),
        ('{"version": 1, "layers": [{"weight": [[[1]]], "strid": 2}]}', "layer 0: it needs weight"),
        ('{"version": 1, "layers": [{"weight": [[[1], [1, 2]]]}]}', "equal length"),
        ('{"version": 1, "layers": [{"weight": [[[1]]], "stride": 0}]}', "stride"),
        ('{"version": 1, "layers": [{"weight": [[[1]]]}, {"weight": [[[1], [1]]]}]}', "takes 2 channels"),
    ],
)
def test_a_bad_model_file_is_explained(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(InputError, match=message):
        ConvStack.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    "modules", [[nn.Conv1d(1, 1, 3, dilation=2)], [nn.Conv1d(1, 1, 3), nn.Tanh(), nn.Conv1d(1, 1, 3)]]
)
def test_a_torch_network_that_the_chip_cannot_run_is_refused(modules):
    with pytest.raises(InputError):
        ConvStack.from_torch(nn.Sequential(*modules))
