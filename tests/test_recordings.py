import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import lightloop, result_of, write_lab

from lightloop.app import jobs, upkeep
from lightloop.drivers import (
    AQ6370,
    Evs,
    Infiniium,
    InputError,
    InstrumentError,
    LinkError,
    Recorder,
    Replay,
    ReplayMismatch,
)
from lightloop.drivers.links.recording import unpack
from lightloop.lab import Lab, serve_twins

LOGIN = {"user": "me", "password": "sesame"}
ACCOUNT = {f"instruments.radar_osa.{key}": value for key, value in LOGIN.items()}


@pytest.fixture
def recorded(make_rig, tmp_path):
    """A recording of one sweep, and its result."""
    rig, recorder = make_rig(ACCOUNT), Recorder(tmp_path / "osa.jsonl")
    link = recorder.watch(AQ6370.link_to(rig.link("radar_osa", "socket")), "osa")
    with AQ6370(link, **LOGIN, clock=rig.clock) as osa:
        return recorder.path, osa.sweep(1550, 1551)


def test_a_driver_gets_the_same_result_from_a_recording_that_holds_no_password(recorded):
    path, spectrum = recorded
    events = [json.loads(line) for line in path.read_text().splitlines()]
    traffic = b"".join(unpack(event) for event in events if {"text", "zlib"} & set(event))
    assert b'OPEN "me"' in traffic
    assert b"sesame" not in traffic + path.read_bytes()
    with Replay(path) as replay, AQ6370(replay.link("osa"), user="me", clock=replay.clock) as osa:
        assert np.array_equal(osa.sweep(1550, 1551).power_mw, spectrum.power_mw)


@pytest.mark.parametrize(
    ("sweeps", "message"),
    [
        ([(1550, 1552)], r"osa\.jsonl, line \d+: osa sent .*1551\.000NM.*, but in the recording it sent .*1550\.500NM"),
        ([], "osa sent b'CLOSE"),
        ([(1550, 1551)] * 2, r"but in the recording it sent b'CLOSE"),
    ],
)
def test_a_driver_that_does_otherwise_fails_the_replay(recorded, sweeps, message):
    def run():
        with Replay(recorded[0]) as replay, AQ6370(replay.link("osa"), user="me", clock=replay.clock) as osa:
            for span in sweeps:
                osa.sweep(*span)

    with pytest.raises(ReplayMismatch, match=message):
        run()


def test_stopping_short_fails_the_replay(recorded):
    with pytest.raises(ReplayMismatch, match="osa stopped, but"), Replay(recorded[0]) as replay:
        AQ6370(replay.link("osa"), user="me")


@pytest.mark.parametrize("transport", ["socket", "hislip"])
def test_faults_are_replayed_too(rig, tmp_path, transport):
    def session(link):
        with Infiniium(link) as scope:
            with pytest.raises(InstrumentError, match="Undefined header"):
                scope.query(":ACQ:TYPE?", timeout_s=0.1)
            assert scope.query(":ACQ:MODE?") == "RTIM"

    session(Recorder(tmp_path / "a.jsonl").watch(Infiniium.link_to(rig.link("scope", transport)), "scope"))
    with Replay(tmp_path / "a.jsonl") as replay:
        session(replay.link("scope"))


def test_a_recording_that_cannot_be_written_stops_the_run_but_not_the_shutdown(rig, tmp_path):
    recorder = Recorder(tmp_path / "gone" / "a.jsonl")
    with Evs(recorder.watch(rig.link("evs"), "evs"), max_volts=9, clock=rig.clock) as evs:
        evs.set_output(0, 1)
        shutil.rmtree(tmp_path / "gone")
        with pytest.raises(LinkError, match="cannot write the recording"):
            evs.volts()
    assert not any(rig.twins["evs"].state()["codes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 1\n", "line 1: this is not a recording"),
        ('{"format": "lightloop recording", "version": 2}\n', "needs a newer lightloop"),
        ('{"format": "lightloop recording", "version": 1}\n[1]\n', "line 2: this is not a recording, or it is damaged"),
    ],
)
def test_a_file_that_is_no_recording_is_refused_and_never_replaced(tmp_path, text, message):
    (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        Replay(tmp_path / "a.jsonl")
    with pytest.raises(InputError, match="never replaced"):
        Recorder(tmp_path / "a.jsonl")


def test_a_check_over_real_links_replays_with_the_instruments_gone(make_lab, tmp_path):
    with serve_twins(make_lab(ACCOUNT), 100, "hislip") as served:
        addresses = {f"instruments.{name}.address": item["address"] for name, item in served["instruments"].items()}
        path = write_lab(tmp_path / "client", ACCOUNT | addresses)
        visit = upkeep.check(Lab(path, record=True))
    assert visit["ok"]
    assert "sesame" not in Path(visit["recording"]).read_text()
    with Replay(visit["recording"]) as replay:
        assert upkeep.check(Lab(path, replay=replay))["instruments"] == visit["instruments"]


def test_a_whole_run_replays_to_the_same_figures_and_stores_nothing(calibrated):
    folder = calibrated.path.parent
    first = result_of("weights", "verify", "--vectors", 5, "--record", cwd=folder)
    assert '"timer": true' in Path(first["recording"]).read_text()  # the heaters' lease
    jobs.calibrate_rings(calibrated)  # a later calibration must not be the one used
    stored = sorted(calibrated.data_dir.rglob("*.*"))
    again = result_of("weights", "verify", "--vectors", 5, "--replay", first["recording"], cwd=folder)
    assert (again["bank_bits"], again["simulated"], again["replay_of"]) == (
        first["bank_bits"],
        True,
        first["recording"],
    )
    assert sorted(calibrated.data_dir.rglob("*.*")) == stored
    strayed = lightloop("weights", "verify", "--vectors", 5, "--seed", 1, "--replay", first["recording"], cwd=folder)
    assert strayed.returncode == 1
    assert "evs sent" in strayed.stderr
    assert "may still be live" not in strayed.stderr
