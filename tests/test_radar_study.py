"""The radar study's physics, its training, and the steps that need no bench."""

import copy

import numpy as np
import pytest
import torch
from conftest import paper_stack
from scipy.special import j1
from test_radar import WEDGE, stopped

from lightloop.app import jobs, radar_jobs
from lightloop.app.plots import PLOTS
from lightloop.app.radar_outlines import read_target
from lightloop.calibration.scoring import nrmse
from lightloop.drivers import InputError
from lightloop.lab import Lab
from lightloop.physics import analog, echoes
from lightloop.physics.units import LIGHT_M_PER_S
from lightloop.procedures import radar_echoes, radar_studies
from lightloop.procedures.conv_stack import ConvLayer, ConvStack
from lightloop.procedures.radar_echoes import draw_scenes, simulate_echoes
from lightloop.procedures.radar_network import descent, seeded
from lightloop.procedures.radar_recipe import Recipe
from lightloop.procedures.radar_robust import matched
from lightloop.procedures.radar_targets import check_targets

LETTERS = check_targets("IMLC")


@pytest.fixture
def desk(lab, monkeypatch):
    """A lab whose benches cannot be opened."""
    monkeypatch.setattr(Lab, "connect", lambda *_: pytest.fail("a bench was opened"))
    return lab


def test_a_turned_plate_has_the_delays_and_amplitudes_of_its_geometry():
    angles = np.radians([[10], [30], [200]])
    delays_s, amplitudes = echoes.facet_echoes(echoes.LETTERS["I"], np.degrees(angles[:, 0]))
    assert delays_s * LIGHT_M_PER_S == pytest.approx(-2 * np.linspace(-0.3, 0.3, 13) * np.sin(angles))
    assert amplitudes == pytest.approx((0.15 + 0.35 * np.abs(np.cos(angles))).repeat(13, axis=1))


def test_the_fast_echoes_are_the_exact_ones():
    time_s, outline_m = np.arange(-23, 24) * 200e-12, echoes.LETTERS["M"]
    fast = echoes.echo_power(*echoes.facet_echoes(outline_m, np.array([17.0, 123.0])), time_s, 10e9, 4e9)
    for power, angle_deg in zip(fast, (17, 123), strict=True):
        delays_s, amplitudes = echoes.sub_echoes(outline_m, angle_deg)
        phasors = amplitudes * np.exp(-2j * np.pi * 10e9 * delays_s)
        exact = echoes.pulse_envelope(time_s[:, None] - delays_s, 4e9) @ phasors
        assert power == pytest.approx(np.abs(exact) ** 2, abs=1e-3)


def test_with_perfect_parts_only_the_receivers_curve_is_left(lab, rng, monkeypatch):
    exact = {"_CLUTTER": (0, 0), "_DRIVE_RAD": (1, 1), "_RECEIVER_LIMIT_RAD": (1.5, 1.5)}
    for name, value in (dict.fromkeys(("_PLACEMENT_M", "_SIZE", "_ANTENNA_DB", "_POWER_UNIT"), 0) | exact).items():
        monkeypatch.setattr(radar_echoes, name, value)
    scenes = (
        lab.radar_config,
        np.array([1, 0, 1, 0]),
        np.array([11.0, 52, 133, 3]),
        [np.array(WEDGE), echoes.LETTERS["C"]],
    )
    amplitude = np.sqrt(simulate_echoes(*scenes))
    expected = (j1(1.5 * np.tanh(amplitude / 1.5)) / j1(1.5 * np.tanh(1 / 1.5))) ** 2
    assert radar_echoes.imperfect_echoes(*scenes, rng) == pytest.approx(expected, abs=1e-3)


def test_a_ring_passes_half_its_light_at_one_half_width():
    passed = analog.ring_activation(np.array([-1, 0, 1 / 4, 1, 1e9]), drive=4)
    assert passed[:2].tolist() == [0, 0]
    assert (passed[2] / passed[4], passed[3]) == pytest.approx((0.5, 1))


def test_a_tone_at_the_bandwidth_loses_half_its_power():
    tone = np.cos(2 * np.pi * 5e9 * 25e-12 * np.arange(800))
    assert analog.band_limited(tone, 25e-12, 5e9)[100:-100] == pytest.approx(tone[100:-100] / np.sqrt(2), abs=1e-6)


def test_ideal_analog_layers_and_a_slow_adc_are_the_strided_network(rng):
    stack = ConvStack([ConvLayer(rng.normal(size=(4, n, 3)), rng.normal(size=4), stride=2) for n in (2, 4, 4)])
    fine = rng.random((3, 2, 46 * 8 + 1))
    waveforms = radar_studies.analog_waveforms(stack, fine, lambda x: np.maximum(x, 0), lambda x: x)
    assert waveforms[-1][..., ::64] == pytest.approx(stack.digital(fine[..., ::8])[-1])


def test_noise_and_the_nonlinearitys_error_have_the_size_that_was_asked_for(rng):
    passing = ConvLayer(np.eye(4)[:, :, None])
    stack, values = ConvStack([paper_stack(rng).layers[0], passing]), rng.random((200, 2, 47))
    ideal = stack.digital(values)
    assert nrmse(radar_studies.flawed_features(stack, values, 0, 0.2, rng), ideal[1]) == pytest.approx(0.2)
    noisy = radar_studies.flawed_features(ConvStack(stack.layers[:1]), values, 0.1, 0, rng)
    assert nrmse(noisy, ideal[0]) == pytest.approx(0.1, rel=0.03)


def test_simulated_features_take_on_a_channels_gain_and_offset(rng):
    features = rng.random((50, 2, 11))
    measured = features * [[2], [0.5]] + [[0], [1]]
    assert matched(features, measured[::-1]) == pytest.approx(measured)


@pytest.mark.parametrize("method", ["paper", "robust"])
def test_retraining_fits_the_classifier_and_leaves_the_kernels(lab, rng, method):
    labels, angles_deg = draw_scenes(rng, 30)
    network = Recipe(lab.radar_config, method, 2, LETTERS).network(rng)
    stack = network.stack()
    rows = 10 * stack.digital(simulate_echoes(lab.radar_config, labels, angles_deg))[-1], labels
    before = np.mean(network.scores(rows[0]).argmax(axis=1) == labels)
    curve = network.retrain(rows, rows, 100, lambda: None, lambda: rows)
    assert before < 0.5 < 0.8 < np.mean(network.scores(rows[0]).argmax(axis=1) == labels) == curve[-1, 0]
    assert network.stack().as_json() == stack.as_json()


def test_a_curve_over_many_scenes_covers_every_target(lab, rng):
    network, features = Recipe(lab.radar_config, "paper", 2, LETTERS).network(rng), np.zeros((8000, 4, 11))
    sorted_rows = features, np.arange(4).repeat(2000)
    curve = network.retrain((features[:1], np.array([0])), sorted_rows, 1, lambda: None, lambda: sorted_rows)
    assert curve[0, 1] == 0.25


def test_a_descent_takes_the_steps_of_adamw():
    with seeded(0):
        inputs, ours = torch.randn(9, 5), torch.nn.Linear(5, 3)
    theirs = copy.deepcopy(ours)
    descend, optimiser = descent(ours, 0.3), torch.optim.AdamW(theirs.parameters(), 0.1, weight_decay=0.3)
    for _ in range(3):
        descend(ours(inputs).square().sum(), 0.1)
        optimiser.zero_grad()
        theirs(inputs).square().sum().backward()
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_seeding_leaves_the_users_generators_alone(monkeypatch):
    reseeded, before = [], torch.get_rng_state()
    monkeypatch.setattr(torch.cuda, "manual_seed_all", reseeded.append)
    with seeded(1):
        drawn = torch.rand(3)
    assert torch.equal(drawn, torch.rand(3, generator=torch.Generator().manual_seed(1)))
    assert (reseeded, torch.equal(before, torch.get_rng_state())) == ([], True)


def test_the_chip_gets_the_kernels_that_were_trained(lab, rng, monkeypatch):
    for name in ("_WEIGHT_ERROR", "_NOISE", "_SAMPLE_ERROR"):
        monkeypatch.setattr(f"lightloop.procedures.radar_robust.{name}", 0.0)
    network, values = Recipe(lab.radar_config, "robust", 3, LETTERS).network(rng), rng.normal(size=(5, 2, 47))
    assert network.scores(network.stack().digital(values)[-1]) == pytest.approx(network.echo_scores(values), abs=1e-5)


def test_the_simulator_gives_the_papers_set(desk):
    run = radar_jobs.simulate(desk)
    data = run.dataset()
    assert (run.summary["training_echoes"], int(data["validation"].sum()), run.summary["simulated"]) == (
        1600,
        400,
        True,
    )
    assert (data["echo"].shape, np.bincount(data["label"]).tolist()) == ((2000, 2, 47), [500] * 4)
    small = radar_jobs.simulate(desk, targets=["L", ("wedge", WEDGE)], echoes=21, imperfect=True)
    assert len(list(PLOTS["radar simulate"](small))) == 1


def test_a_comparison_counts_what_each_network_digitises_and_resumes(desk):
    options = {"echoes": 100, "epochs": 2, "layers": 3}
    whole = radar_jobs.compare(desk, **options)
    assert whole.dataset()["digitised_samples"].values.tolist() == [4 * 5, 2 * 47, 4 * 5, 4, 2 * 5, 2 * 11, 2 * 5]
    assert len(list(PLOTS["radar compare"](whole))) == 3
    assert stopped(desk, radar_jobs.compare, "Comparing", 7, **options).step_count() == 2
    assert jobs.resume(desk).arrays["scores"] == pytest.approx(whole.arrays["scores"])


def test_analog_errors_cost_accuracy_and_transfer_wins_some_back(desk):
    pretrained = radar_jobs.pretrain(desk, echoes=10_000, epochs=5)
    options = {"noise": [1, 0], "error": [0, 1], "test_scenes": 1000, "epochs": 40}
    swept = radar_jobs.robustness(desk, **options)
    before, after = (swept.dataset()[f"accuracy_{when}"] for when in ("before", "after"))
    clean, bent = {"noise": 0, "activation_error": 0}, {"noise": 0, "activation_error": 1}
    assert before.sel(clean) > 0.85 > 0.7 > before.sel(noise=1, activation_error=0)
    assert before.sel(bent) + 0.03 < after.sel(bent) < after.sel(clean)
    stopped(desk, radar_jobs.robustness, "Sweeping errors", 60, **options)
    assert jobs.resume(desk).summary["accuracy_after"] == swept.summary["accuracy_after"]

    good, slow = (radar_jobs.analog(desk, bandwidth_ghz=ghz, test_scenes=100, epochs=5) for ghz in (15, 0.5))
    assert good.summary["adc_rate_ghz"] == 1.25
    assert good.summary["accuracy_after"] > 0.85
    assert good.summary["nrmse"] < 0.3 < slow.summary["nrmse"]
    assert good.dataset()["features"].shape == (320, 4, 11)
    assert [len(list(PLOTS[run.facts["procedure"]](run))) for run in (pretrained, swept, good)] == [1, 1, 3]


def test_an_outline_is_read_as_a_spreadsheet_saves_it(tmp_path):
    (path := tmp_path / "wedge.csv").write_text("My wedge\nx (m);y (m)\n-0,3;-0,2\n0,3;0\n0,3;0\n-0,3;0,2\n")
    given = [read_target(text) for text in ("M", str(path), f"arrow={path}")]
    assert check_targets(given) == [("M", None), ("wedge", WEDGE), ("arrow", WEDGE)]
    path.write_text("Y_m,X_m\n-0.2,-0.3\n0,0.3\n0.2,-0.3\n")
    assert read_target(str(path))[1].tolist() == WEDGE
    path.write_text("0.1,0.2,0.3\n0.2,0.1,0.3\n")
    with pytest.raises(InputError, match="line 1: an outline has two columns"):
        read_target(str(path))
    with pytest.raises(InputError, match="neither a file nor one of the letters"):
        read_target("X")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": ["I"]}, "from 2 to 12 targets"),
        ({"targets": ["I", "I"]}, "the name I is taken"),
        ({"targets": ["I", "X"]}, "needs an outline"),
        ({"targets": ["I", ("reflector", WEDGE)]}, "is taken"),
        ({"targets": ["I", ("a\nb", WEDGE)]}, "printable"),
        ({"targets": ["I", ("cm", 100 * np.array(WEDGE))]}, "give its points in metres"),
        ({"targets": ["I", ("dot", [[0, 0], [0, 0]])]}, "from 0.05 to 5 m long"),
        ({"targets": ["I", ("gap", [[0, 0], [0, np.nan]])]}, "two finite numbers"),
        ({"targets": ["I", ("ragged", [[0, 0], [0]])]}, "two finite numbers"),
        ({"method": "best"}, "robust or paper"),
        ({"layers": 4}, "layers must be from 2 to 3"),
        ({"echoes": 10**6}, "echoes must be from 20 to 400,000"),
        ({"transfer_epochs": 0}, "epochs of transfer"),
        ({"transfer_epochs": 60.0}, "epochs of transfer must be a whole number, not 60.0"),
        ({"test_scenes": -1}, "test scenes"),
    ],
)
def test_bad_input_is_refused_before_the_bench_is_opened(desk, options, message):
    with pytest.raises(InputError, match=message):
        jobs.run_radar(desk, **options)
    assert not desk.runs.ids()


def test_a_step_says_which_run_it_needs(desk):
    with pytest.raises(InputError, match="run `lightloop radar pretrain`"):
        radar_jobs.acquire(desk)
    unfinished = stopped(desk, radar_jobs.pretrain, "Pretraining", 0, echoes=20)
    with pytest.raises(InputError, match="is failed; this needs a finished one"):
        radar_jobs.acquire(desk, unfinished.id)
    with pytest.raises(InputError, match="is of `radar pretrain`; this needs `radar acquire` or `radar run`"):
        radar_jobs.transfer(desk, unfinished.id)
    with pytest.raises(InputError, match="noise must be from 0 to 2, not nan"):
        radar_jobs.robustness(desk, noise=[float("nan")])
