import numpy as np
import pytest

from lightloop.app import jobs
from lightloop.drivers import InputError
from lightloop.procedures.radar import draw_scenes, simulate_echoes
from lightloop.procedures.radar_network import RadarNetwork, predict


def test_retraining_fits_the_classifier_and_leaves_the_kernels(lab, rng):
    labels, angles_deg = draw_scenes(rng, 30)
    echoes = simulate_echoes(lab.radar_config, labels, angles_deg)
    network = RadarNetwork(echoes.shape[2], 4, rng)
    stack = network.stack()
    assert [(layer.weight.shape, layer.stride) for layer in stack.layers] == [((4, 2, 3), 2), ((4, 4, 3), 2)]
    features = 10 * stack.digital(echoes)[-1]
    before = np.mean(predict(network.classifier, features) == labels)
    network.fit(network.classifier, features, labels, 200, lambda: None)
    assert before < 0.5 < 0.8 < np.mean(predict(network.classifier, features) == labels)
    assert network.stack().as_json() == stack.as_json()


def test_each_scene_is_placed_once_and_then_replayed(calibrated):
    run = jobs.run_radar(calibrated, scenes=3)
    requests = [(request.action, next(iter(request.values.values()))) for request in run.requests()]
    assert [value for action, value in requests if action == "target"] == ["reflector", *"IIIMMMLLLCCC", "reflector"]
    assert [value for action, value in requests if action == "wiring"] == ["antennas", "playback"]
    assert run.arrays["confusion_after"].sum() == run.arrays["validation"].sum() == 4
    assert run.dataset()["measured_1"].shape == (12, 4, 11)


def test_a_first_layer_that_misses_the_echoes_sideband_is_refused(make_lab):
    with pytest.raises(InputError, match=r"radar.layers\[0\].sideband_ghz: must be ±10"):
        jobs.run_radar(make_lab({"radar.layers.0.sideband_ghz": 0}))
