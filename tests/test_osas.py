"""Both kinds of OSA on their own, and under each procedure."""

import numpy as np
import pytest

from lightloop.app import jobs
from lightloop.drivers import AQ6370, InputError, InstrumentError, LimitError, LinkError, WaveAnalyzer

OSAS = [("aq6370", "1500S"), *[("waveanalyzer", model) for model in ("1500S", "1500B", "WA400A", "WA200A")]]


@pytest.fixture(params=OSAS, ids="-".join)
def rig(make_rig, request):
    driver, model = request.param
    rig = make_rig({"instruments.radar_osa.driver": driver, "simulation.waveanalyzer_model": model})
    rig.osa = rig.open({"aq6370": AQ6370, "waveanalyzer": WaveAnalyzer}[driver], "radar_osa")
    return rig


def test_a_sweep_shows_the_bench_as_it_is_after_the_call(rig):
    lasers_nm = np.array([1550.8, 1552.8])
    for bank in (0, 1, 2, 0):
        rig.radar.operate("monitor", {"bank": bank})
        spectrum = rig.osa.sweep(1550, 1553.5)
        assert spectrum.wavelength_nm[[0, -1]] == pytest.approx([1550, 1553.5], abs=0.01)
        passed = rig.radar.true_weights(rig.clock.now())[bank, 1:3]
        assert spectrum.band_power_mw(lasers_nm, 0.16) == pytest.approx(0.05 * passed, rel=0.2)
    assert rig.osa.resolution_nm == pytest.approx(spectrum.resolution_nm, rel=0.01)


def test_averaging_takes_distinct_sweeps(rig):
    rig.radar.operate("light", {"source": "broadband"})
    single, averaged = (np.diff(np.log(rig.osa.sweep(1550, 1551, averages=n).power_mw), 3).std() for n in (1, 16))
    assert single / averaged == pytest.approx(4, rel=0.3)


def test_a_sweep_out_of_band_is_an_error(rig):
    with pytest.raises((LimitError, InstrumentError), match=r"within|refused|band ends"):
        rig.osa.sweep(1500, 1800 if isinstance(rig.osa, AQ6370) else 1540)


def test_the_aq6370_never_samples_more_coarsely_than_it_resolves(make_rig):
    osa = make_rig().open(AQ6370, "radar_osa")
    wide = osa.sweep(700, 1700)
    assert (wide.resolution_nm, wide.wavelength_nm.size) == (0.05, 50_001)
    assert osa.sweep(1540, 1560, resolution_nm=0.5, sensitivity="high1").wavelength_nm.size == 161
    assert osa.query(":SENS:SENS?;:SENS:BAND?") == "3;+5.00000000E-010"
    with pytest.raises(LimitError, match=r"needs a resolution of 0\.05 nm or coarser"):
        osa.sweep(700, 1700, resolution_nm=0.02)
    with pytest.raises(LimitError, match="resolution_nm must be one of"):
        osa.sweep(1540, 1560, resolution_nm=0.03)


def test_a_wrong_password_is_named_but_not_shown(make_rig):
    rig = make_rig({"instruments.radar_osa.user": "me", "instruments.radar_osa.password": "sesame"})
    with pytest.raises(LinkError, match="it refused me: the user or password is wrong") as caught:
        rig.open(AQ6370, "radar_osa", "socket", user="me", password="guess")
    assert "guess" not in str(caught.value)
    assert rig.open(AQ6370, "radar_osa", "socket", user="me", password="sesame").identity.model == "AQ6370D"


def test_the_ring_procedures_work_with_a_newer_waveanalyzer(make_lab):
    lab = make_lab({"instruments.radar_osa.driver": "waveanalyzer", "simulation.waveanalyzer_model": "WA400A"})
    jobs.calibrate_rings(lab)
    summary = jobs.verify_weights(lab, vectors=20).summary
    assert min(summary["accuracy_bits"], summary["true_accuracy_bits"]) > 4.5


@pytest.mark.parametrize(
    ("osa", "job", "reason"),
    [("radar_osa", jobs.calibrate_rings, "line shape needs 0.05"), ("frequency_osa", jobs.train, "34 GHz apart")],
)
def test_a_procedure_says_why_a_resolution_will_not_do_before_anything_moves(make_lab, osa, job, reason):
    lab = make_lab({f"instruments.{osa}": {"driver": "aq6370", "address": "sim", "resolution_nm": 0.1}})
    with pytest.raises(InputError, match=f"{osa}: a resolution of 0.1 nm will not do, since .*{reason}"):
        job(lab)
    assert (lab.runs.open().requests(), lab.runs.open().step_count()) == ([], 0)


def test_a_band_outside_the_sweep_is_an_error_and_not_zero(make_rig):
    spectrum = make_rig().open(AQ6370, "radar_osa").sweep(1550, 1551)
    assert spectrum.band_power_mw([1550.8], 0.2) > 0
    with pytest.raises(InputError, match=r"within the sweep, 1550\.00 to 1551\.00 nm"):
        spectrum.band_power_mw([1550.8, 1550.95], 0.2)
