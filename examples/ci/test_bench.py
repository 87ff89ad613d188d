"""A lab's own tests. `pytest` runs them on twins, and `pytest -s --lightloop-hardware` on the bench."""

import numpy as np
import pytest

from lightloop.app import jobs, upkeep
from lightloop.calibration import CalibrationError
from lightloop.drivers import LimitError


def test_every_instrument_passes_its_check(lab):
    assert [name for name, entry in upkeep.check(lab)["instruments"].items() if not entry["ok"]] == []


def test_too_much_heat_is_refused(lab):
    with lab.radar() as bench, pytest.raises(LimitError):
        bench.check_heat(np.full(bench.config.shape, bench.evs.max_volts + 0.1))


def test_the_weights_are_good_to_seven_bits(calibrated_lab):
    assert jobs.verify_weights(calibrated_lab, vectors=5).summary["accuracy_bits"] > 7


@pytest.mark.lightloop_fault("disconnect", instrument="radar_osa", at_s=60)
def test_a_run_outlasts_a_pulled_cable(calibrated_lab):
    run = jobs.verify_weights(calibrated_lab, vectors=5)
    assert "retry" in [event.kind for event in run.events()]
    assert run.summary["accuracy_bits"] > 7


@pytest.mark.lightloop_fault("open_heater", bank=1, ring=2)
def test_a_dead_heater_is_noticed(calibrated_lab):
    with pytest.raises(CalibrationError):
        jobs.verify_weights(calibrated_lab, vectors=5)


@pytest.mark.lightloop_hardware
def test_the_monitor_fibre_is_coupled(lab):
    with lab.radar() as bench:
        bench.wire("spectrum")
        bench.light("lasers")
        bench.monitor(0)
        channels_nm = bench.config.channels_nm
        assert bench.sweep(channels_nm[0] - 1, channels_nm[-1] + 1).power_mw.max() > 1e-5
