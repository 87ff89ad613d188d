"""Twins that copy a calibrated chip."""

import json
import shutil

import numpy as np
import pytest
from conftest import ROOT

from lightloop.app import jobs
from lightloop.calibration import CalibrationError, RingModel
from lightloop.drivers import InputError
from lightloop.lab.codec import dumps, loads

COPY = {"simulation.radar.copy_of": "ours.json"}


@pytest.fixture
def model(calibrated_folder, tmp_path):
    (path,) = calibrated_folder("model").glob("lightloop-data/calibrations/rings-*.json")
    shutil.copy(path, tmp_path / "ours.json")
    return RingModel.from_data(loads(path.read_text())["data"])


def passed(lab, settings):
    """With one gain for each bank, which a calibration does not know, divided out."""
    with lab.radar() as bench:
        true = []
        for volts in settings:
            bench.heat(volts)
            true.append(bench.twin.true_weights([bench.clock.now()])[0])
    return true / np.mean(true, axis=(0, 2), keepdims=True)


def test_the_copy_passes_what_its_calibration_predicts_and_what_the_original_does(make_lab, model, rng):
    with make_lab().radar() as bench:
        settings = [bench.evs.nearest(model.to_volts(weights)) for weights in rng.random((20, 3, 4))]
    predicted = [model.transmission(model.heaters.resonances_nm(volts)) for volts in settings]
    predicted /= np.mean(predicted, axis=(0, 2), keepdims=True)
    quiet = {"simulation.noise": False}
    copy = passed(make_lab(COPY | quiet, sim_seed=5), settings)
    assert copy == pytest.approx(predicted, abs=1e-9)
    assert np.std(copy - passed(make_lab(quiet), settings)) < 0.01
    assert np.std(copy - passed(make_lab(quiet, sim_seed=5), settings)) > 0.3


def test_a_copy_is_calibrated_like_a_chip_and_suffers_faults(make_lab, model):
    lab = make_lab(COPY, sim_seed=5)
    jobs.calibrate_rings(lab)
    assert jobs.verify_weights(lab, vectors=5).summary["true_accuracy_bits"] > 8
    with lab.radar() as bench:
        assert jobs.ring_calibration(lab, bench).map.offset_volts == pytest.approx(model.offset_volts, abs=0.01)
    broken = make_lab(COPY | {"simulation.faults": [{"kind": "open_heater", "bank": 1, "ring": 2}]}, sim_seed=5)
    with pytest.raises(CalibrationError):
        jobs.verify_weights(broken, vectors=5)


def test_the_serial_number_follows_the_chip_and_not_its_file(make_lab, model, tmp_path):
    def serial(changes):
        with make_lab(changes).radar() as bench:
            return bench.fingerprint()["EVS serial number"]

    released = json.loads(next(ROOT.glob("tests/stored/v1/lightloop-data/calibrations/*")).read_text())
    assert serial({}) == released["bench"]["EVS serial number"] != (ours := serial(COPY))
    stored = loads((tmp_path / "ours.json").rename(tmp_path / "moved.json").read_text())
    assert serial({"simulation.radar.copy_of": "moved.json"}) == ours
    stored["data"]["heaters"]["cold_nm"] += 0.1
    (tmp_path / "ours.json").write_text(dumps(stored))
    assert serial(COPY) != ours


@pytest.mark.parametrize(
    ("changes", "spoil", "message"),
    [
        ({"simulation.radar.copy_of": "absent.json"}, None, "absent.json is not a file"),
        ({"simulation.radar.copy_of": "lab.yaml"}, None, "is damaged, or no calibration"),
        ({"simulation.radar.q": [1000, 2000]}, None, "q has no meaning with copy_of"),
        ({"radar.channels_nm.0": 1548.7}, None, r"has radar.channels_nm = \[1548.8"),
        ({"radar.banks.0.evs_outputs": [1, 0, 2, 3]}, None, "has evs_outputs = "),
        ({}, lambda stored: stored.update(method="curves"), "is not a ring calibration by the method `model`"),
        ({}, lambda stored: stored.update(version=99), "needs a newer lightloop"),
        ({}, lambda stored: stored["data"]["heaters"]["cold_nm"].fill(np.nan), "cold_nm is not .* finite numbers"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(make_lab, model, tmp_path, changes, spoil, message):
    if spoil:
        spoil(stored := loads((tmp_path / "ours.json").read_text()))
        (tmp_path / "ours.json").write_text(dumps(stored))
    with pytest.raises(InputError, match=message), make_lab(COPY | changes).radar():
        pass
