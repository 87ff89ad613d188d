import json
import socket
from contextlib import closing

import numpy as np
import pytest
import yaml
from conftest import lightloop, write_lab

from lightloop.app import upkeep
from lightloop.drivers import Waveform
from lightloop.lab import Lab, serve_twins
from lightloop.sims.frequency_bench import FrequencyPhysics
from lightloop.sims.radar_bench import RadarPhysics


def failures(lab):
    return {name: entry for name, entry in upkeep.check(lab)["instruments"].items() if not entry["ok"]}


def test_check_tries_each_instrument_and_no_signal_heat_or_light_comes_out(lab, monkeypatch):
    came_out = []
    monkeypatch.setattr(RadarPhysics, "apply_volts", lambda _, volts: came_out.append(volts.any()))
    monkeypatch.setattr(RadarPhysics, "apply_awg", lambda _, outputs: came_out.append(bool(outputs)))
    monkeypatch.setattr(
        FrequencyPhysics, "apply_profile", lambda *given: came_out.append(given[3].amplitude.max() > 0.01)
    )
    for _ in range(2):
        result = upkeep.check(lab)
        assert result["ok"]
        assert all(entry["checks"] for entry in result["instruments"].values())
        assert "not tried" not in json.dumps(result)
    assert came_out
    assert not any(came_out)


def test_check_leaves_a_working_bench_as_it_is(make_lab):
    lab = make_lab({"simulation.frequency.jitter_rad": 0, "simulation.frequency.mode_noise": 0})
    with lab.frequency() as bench:
        before_mw = bench.read(np.ones((2, 4)))
    with lab.radar() as bench:
        bench.wire("playback")
        bench.awg.load({1: Waveform(np.zeros(2560), 0.5)})
        bench.heat(np.full((3, 4), 2.0))
        bench.hold()
    entries = upkeep.check(lab)["instruments"]
    assert [name for name, entry in entries.items() if "not tried" in str(entry["checks"])] == [
        *("radar_awg", "evs", "frequency_awg", "filter_0", "filter_1")
    ]
    with closing(lab.connect("radar")) as station:
        assert station.instruments["radar_awg"].segments() == {1: 2560}
        assert station.instruments["evs"].volts() == pytest.approx(2, abs=1e-3)
    with lab.frequency() as bench:  # the laser has kept its lock, and so the circuit its phases
        assert bench.read(np.ones((2, 4))) == pytest.approx(before_mw, rel=0.05)


@pytest.mark.parametrize(
    ("changes", "name", "error", "remedy"),
    [
        ({"radar.capture.range_v": [0.1, 0.2]}, "scope", "clipped", "Widen radar.capture.range_v"),
        ({"radar.capture.trigger_level_v": 6}, "scope", "but reads 5", "Change radar.capture"),
        ({"instruments.radar_osa.resolution_nm": 0.2}, "radar_osa", "will not do", "Set resolution_nm"),
        ({"instruments.filter_1.port": 7}, "filter_1", "from 1 to 4", "Check port"),
    ],
)
def test_a_setting_that_a_run_would_fail_on_fails_the_check(make_lab, changes, name, error, remedy):
    ((failed, entry),) = failures(make_lab(changes)).items()
    assert (failed, error in entry["error"], remedy in entry["remedy"]) == (name, True, True)


@pytest.mark.parametrize("transport", ["socket", "hislip", "vxi11"])
def test_absent_and_swapped_instruments_each_get_their_remedy(lab, tmp_path, transport):
    with serve_twins(lab, 100, transport) as served, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        at = {name: item["address"] for name, item in served["instruments"].items()}
        at |= {
            "radar_awg": at["scope"],
            "scope": at["radar_awg"],
            "filter_0": f"http://127.0.0.1:{unused.getsockname()[1]}",
        }
        path = write_lab(tmp_path / "client", {f"instruments.{name}.address": where for name, where in at.items()})
        failed = failures(Lab(path))
        assert list(failed) == ["radar_awg", "scope", "filter_0"]
        assert "may be swapped" in failed["scope"]["remedy"]
        if transport == "socket":
            done = lightloop("check", cwd=path.parent)
            assert (done.returncode, done.stdout.count("FAIL"), done.stdout.count("PASS")) == (1, 3, 8)
            assert "Remedy: Check the power" in done.stdout
            assert yaml.safe_load(path.read_text())["instruments"]["filter_0"]["address"] in done.stdout
