import numpy as np
import pytest
import torch
from conftest import paper_stack, result_of, write_lab
from torch import nn

from lightloop.app import jobs
from lightloop.calibration import CalibrationError
from lightloop.drivers import InputError
from lightloop.lab import Lab
from lightloop.procedures.conv_stack import ConvLayer, ConvStack
from lightloop.sims.radar_bench import RadarPhysics

SETUP = ("beacon", "test signal", "trim", "check")


class Causal(nn.Conv1d):
    def forward(self, inputs):
        return super().forward(inputs)[..., : -self.padding[0]]


def error(run, expected):
    measured = run.arrays[f"measured_{len(run.summary['layer_nrmse']) - 1}"]
    assert measured.shape == expected.shape
    return np.linalg.norm(measured - expected.numpy(force=True)) / np.linalg.norm(expected.numpy(force=True))


@pytest.mark.parametrize("sideband_ghz", [0, 10, -10])
@pytest.mark.parametrize(("shape", "stride", "padding"), [((4, 2, 3), 2, 0), ((2, 3, 5), 3, 2), ((1, 1, 1), 1, 0)])
def test_the_chip_equals_conv1d_to_2_percent(calibrated, tmp_path, rng, sideband_ghz, shape, stride, padding):
    lab = Lab(write_lab(tmp_path, {"radar.layers.0.sideband_ghz": sideband_ghz}))
    weight, bias, inputs = rng.normal(size=shape), rng.normal(size=shape[0]), rng.normal(size=(5, shape[1], 40))
    run = jobs.acquire(lab, ConvStack([ConvLayer(weight, bias, stride, padding)]), inputs)
    expected = nn.functional.conv1d(*map(torch.tensor, (inputs, weight, bias)), stride, padding)
    assert error(run, expected) < (0.02 if sideband_ghz else 0.01)
    assert run.summary["nrmse"] == pytest.approx(error(run, expected))


@pytest.mark.parametrize("awg", ["m8195a", "m8194a"])
def test_a_torch_stack_runs_with_relu_between_its_layers(calibrated, tmp_path, rng, awg):
    lab = Lab(write_lab(tmp_path, {"instruments.radar_awg.driver": awg}))
    torch.manual_seed(0)
    convs = [nn.Conv1d(channels, 4, 3, 2, bias=False) for channels in (2, 4, 4)]
    network = nn.Sequential(convs[0], nn.ReLU(), nn.Sequential(convs[1], nn.ReLU()), convs[2])
    inputs = torch.tensor(rng.normal(size=(4, 2, 80)), dtype=torch.float32, requires_grad=True)
    run = jobs.acquire(lab, network, inputs)
    assert error(run, network(inputs)) < 0.02
    assert len(list(run.steps("test signal"))) <= 6 * 7  # the third layer keeps the second's alignment


@pytest.mark.parametrize(
    "options",
    [{"dilation": 3}, {"groups": 2, "padding": 2}, {"padding": "same"}, {"padding": "valid", "stride": 3}],
    ids=str,
)
@pytest.mark.parametrize("taps", [3, 4])
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_every_kind_of_conv1d_becomes_plain_kernels(rng, options, taps):
    conv, inputs = nn.Conv1d(4, 6, taps, **options).double(), rng.normal(size=(2, 4, 30))
    assert ConvStack.from_torch(conv).digital(inputs)[0] == pytest.approx(conv(torch.tensor(inputs)).numpy(force=True))


def test_each_weight_setting_is_applied_once_for_all_inputs(calibrated, rng):
    stack, inputs = paper_stack(rng), rng.random((320, 2, 47))
    run = jobs.acquire(calibrated, stack, inputs)
    assert run.summary["check_readings"] == len(list(run.steps("check"))) == 20
    assert (run.summary["passes"], run.summary["layer_passes"]) == (12, [4, 8])
    assert [step.inputs["sign"] for step in run.steps("pass")] == [1, -1] * 12
    assert run.summary["captures"] == 24 + sum(step.name in SETUP for step in run.steps()) <= 7680 / 50
    assert run.summary["nrmse"] < 0.02
    assert [(request.action, *request.values.values()) for request in run.requests()] == [
        ("light", "lasers"),
        ("delay", 0, 80.0),
        ("wiring", "playback"),
        ("modulation", "upper sideband"),
        ("modulation", "intensity"),
    ]
    assert run.dataset()["measured_1"].sizes == {"input": 320, "channel_1": 4, "sample_1": 11}
    assert len(list(jobs.acquire(calibrated, stack, inputs[:3], pack=1).steps("pass"))) == 3 * 24


def test_a_stream_longer_than_a_waveform_is_cut_anywhere_and_stays_in_step_with_the_scopes_clock(make_lab, rng):
    lab = make_lab(
        {"radar.layers.0": {"tap_spacing_ps": 400, "sideband_ghz": 0}, "simulation.radar.clock_spread": 1e-4}
    )
    jobs.calibrate_rings(lab)
    run = jobs.acquire(lab, ConvStack([ConvLayer([[[1, -2, 1, 2, -1]]], stride=2)]), rng.normal(size=(1, 1, 50_001)))
    assert len({step.inputs["first"] for step in run.steps("pass")}) == 2
    errors = run.arrays["measured_0"] - run.arrays["digital_0"]
    assert np.abs(errors).max() < 0.05 * run.arrays["digital_0"].std()


def test_empty_passes_are_skipped_and_an_empty_run_is_shared(calibrated, rng):
    weight = np.zeros((3, 4, 6))
    weight[:2, :2, :3] = rng.random((2, 2, 3))
    inputs = rng.random((3, 4, 20)) * [[[1]], [[0]], [[1]]]
    run = jobs.acquire(calibrated, ConvStack([ConvLayer(weight, [0, 0, 7])]), inputs, pack=1)
    assert (run.summary["passes"], run.summary["nrmse"] < 0.02) == (2, True)
    assert [step.inputs["sign"] for step in run.steps("pass")] == [
        1,
        -1,
        1,
    ] * 3  # the second input's reach is not empty
    assert np.all(run.arrays["measured_0"][:, 2] == 7)
    assert not run.arrays["measured_0"][1, :2].any()


def test_averaging_follows_the_measured_noise(make_lab, rng):
    stack, inputs, found = ConvStack([ConvLayer(rng.normal(size=(2, 2, 3)))]), rng.normal(size=(5, 2, 60)), []
    for noise in (0.005, 0.02):
        lab = make_lab({"simulation.radar.detector_noise": noise, "radar.layers.0.sideband_ghz": 0})
        jobs.calibrate_rings(lab)
        summary = jobs.acquire(lab, stack, inputs, pack=5).summary
        assert summary["nrmse"] < 0.01
        found += summary["averages"]
    assert 4 <= found[1] / found[0] <= 16


def test_faint_inputs_keep_their_own_precision(calibrated, rng):
    inputs = rng.random((2, 2, 100)) * [[[1]], [[1e-3]]]
    arrays = jobs.acquire(calibrated, ConvStack([ConvLayer(rng.random((2, 2, 3)))]), inputs).arrays
    assert arrays["measured_0"][1] == pytest.approx(arrays["digital_0"][1], rel=0.05)


@pytest.mark.parametrize("calibrated", ["curves"], indirect=True)
def test_a_calibration_by_curves_still_serves(calibrated, rng):
    assert jobs.acquire(calibrated, paper_stack(rng), rng.random((3, 2, 47))).summary["layer_nrmse"][0] < 0.15


def test_a_plan_touches_nothing_and_is_close_to_the_run(calibrated, tmp_path, rng):
    stack, inputs = paper_stack(rng), rng.random((20, 2, 47))
    stack.save(tmp_path / "model.json")
    np.save(tmp_path / "inputs.npy", inputs)
    addresses = {"radar_awg": "TCPIP::a::INSTR", "scope": "TCPIP::b::INSTR", "radar_osa": "TCPIP::c::INSTR"}
    addresses |= {"evs": "COM1", "delay_1": "COM2", "delay_2": "COM3"}  # none is opened
    real = write_lab(tmp_path / "real", {f"instruments.{name}.address": at for name, at in addresses.items()})
    plan = result_of("acquire", "model.json", "inputs.npy", "--plan", "--lab", real, cwd=tmp_path)
    assert [path.name for path in real.parent.iterdir()] == ["lab.yaml"]
    run = jobs.acquire(calibrated, stack, inputs)
    asked = [request.text if request.action != "delay" else "Set delay_0." for request in run.requests()]
    assert (plan["passes"], plan["operator_steps"]) == (12, asked)
    assert plan["bench_seconds"] == pytest.approx(run.summary["bench_seconds"], rel=0.1)


def test_manual_lines_are_trimmed_through_the_operator(calibrated, tmp_path, rng):
    manual = {f"instruments.delay_{n}": {"driver": "manual_delay", "travel_ps": 560} for n in (1, 2)}
    run = jobs.acquire(Lab(write_lab(tmp_path, manual)), paper_stack(rng), rng.random((1, 2, 47)))
    last_line = [request.values["delay_ps"] for request in run.requests() if request.values.get("bank") == 2]
    assert last_line[-1] - last_line[1] == pytest.approx(400, abs=5)
    assert run.summary["nrmse"] < 0.02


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
    assert measured.sum() == pytest.approx(inputs.sum(), rel=0.01)


def test_a_tap_spacing_at_the_end_of_the_travel_can_still_be_trimmed(make_lab, rng):
    for seed in range(1, 5):
        lab = make_lab({"radar.layers.0": {"tap_spacing_ps": 450, "sideband_ghz": 0}}, sim_seed=seed)
        jobs.calibrate_rings(lab)
        assert jobs.acquire(lab, ConvStack([ConvLayer([[[1, 2, 3]]])]), rng.random((1, 1, 30))).summary["nrmse"] < 0.02


def test_channels_of_very_different_size_and_empty_ones_work(calibrated, rng):
    inputs = rng.random((2, 2, 30)) * [[1e4], [1e-3]] * [[[1]], [[0]]]
    run = jobs.acquire(calibrated, ConvStack([ConvLayer([[[1e-4, 0, 0], [0, 0, -1e3]]])]), inputs)
    assert run.summary["nrmse"] < 0.02
    assert not run.arrays["measured_0"][1].any()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (np.zeros((1, 3, 40)), r"shape \(inputs, 2, samples\)"),
        (np.zeros((1, 2, 6)), "too short for layer 1"),
        (np.full((1, 2, 40), np.inf), "finite"),
        (np.full((1, 2, 40), 1e200), "smaller than"),
    ],
)
def test_bad_inputs_are_refused_before_a_run_begins(lab, rng, inputs, message):
    with pytest.raises(InputError, match=message):
        jobs.acquire(lab, paper_stack(rng), inputs)
    assert not lab.data_dir.exists()


def test_a_model_survives_its_file(tmp_path, rng):
    model = ConvStack([ConvLayer(rng.normal(size=(2, 1, 3)), [1, 2], 2, 1)])
    model.save(tmp_path / "model.json")
    assert ConvStack.load(tmp_path / "model.json").as_json() == model.as_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("PK\x03", "not a JSON model"),
        ('{"version": 1, "layers": [{"weight": [[[1]]]}], "last_relu": 1}', "true or false"),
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
    "modules",
    [
        [nn.Conv1d(1, 1, 3, padding=1, padding_mode="reflect")],
        [nn.LazyConv1d(1, 3)],
        [Causal(1, 1, 3, padding=2)],
        [nn.Conv1d(1, 1, 3), nn.Tanh(), nn.Conv1d(1, 1, 3)],
    ],
)
def test_a_torch_network_that_the_chip_cannot_run_is_refused(modules):
    with pytest.raises(InputError):
        ConvStack.from_torch(nn.Sequential(*modules))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_computed_weight_is_brought_up_to_date_and_a_last_relu_is_applied(calibrated, tmp_path, rng):
    trained, fresh = (nn.Sequential(nn.utils.weight_norm(nn.Conv1d(2, 2, 3)), nn.ReLU()) for _ in range(2))
    fresh.load_state_dict(trained.state_dict())
    ConvStack.from_torch(fresh).save(tmp_path / "model.json")
    inputs = torch.randn(5, 2, 30)
    output = jobs.acquire(calibrated, ConvStack.load(tmp_path / "model.json"), inputs).arrays["output"]
    assert output == pytest.approx(trained(inputs).numpy(force=True), abs=0.03)


def test_a_convolution_whose_terms_cancel_is_still_a_plain_one():
    conv, inputs = nn.Conv1d(1, 1, 3, bias=False), 1000 + torch.arange(50.0).reshape(1, 1, -1) / 7
    conv.weight.data[:] = torch.tensor([0.1, -0.2, 0.1])
    layer = ConvLayer.from_torch(conv)
    layer.require_equal(inputs.double().numpy(), conv(inputs), "it")
    with pytest.raises(InputError, match="does more than a convolution"):
        layer.require_equal(inputs.double().numpy(), conv(inputs) + 0.1, "it")


def test_a_padding_that_would_fill_the_memory_is_refused(lab):
    with pytest.raises(InputError, match="layer 0 would hold 200,001,000 values"):
        jobs.acquire(lab, ConvStack([ConvLayer([[[1]]], padding=10**6)]), np.zeros((100, 1, 10)))


def test_spare_room_in_a_waveform_saves_averaging_and_costs_no_accuracy(calibrated, rng):
    stack, inputs = ConvStack([ConvLayer(rng.normal(size=(4, 2, 3)))]), rng.normal(size=(8, 2, 64))
    plain, repeated = (jobs.acquire(calibrated, stack, inputs, pack=pack).summary for pack in (8, None))
    assert repeated["averages"][0] <= plain["averages"][0] / 8
    assert repeated["bench_seconds"] < plain["bench_seconds"]
    assert repeated["nrmse"] < 1.3 * plain["nrmse"] < 0.013
