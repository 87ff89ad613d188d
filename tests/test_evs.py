"""The EVS driver through a pty: on the twin, on the firmware under MicroPython, and on a lab's own firmware."""

import gc
import os
import shutil
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
from conftest import ROOT, on_a_pty

from lightloop import drivers
from lightloop.drivers import Evs, InstrumentError, LimitError
from lightloop.sims.instruments.dac8564 import Dac8564Bus

MICROPYTHON = shutil.which("micropython", path=f"{ROOT / '.micropython' / 'bin'}{os.pathsep}{os.environ['PATH']}")


def test_volts_reach_the_heaters_and_stay_only_when_held(rig):
    seen, port, volts = [], rig.link("evs", "pty"), np.linspace(0.5, 6, 12)
    rig.twins["evs"]._apply = seen.append
    with Evs(port, max_volts=9, clock=rig.clock) as evs:
        evs.set_volts(volts)
        assert seen[-1] == pytest.approx(volts, abs=0.05)  # the DACs' own errors
        with pytest.raises(drivers.LinkError, match=r"exclusively lock"):
            Evs(port, max_volts=9)
    assert not seen[-1].any()
    with Evs(port, max_volts=9, clock=rig.clock) as evs:
        evs.set_output(3, 2.5)
        evs.hold()
    rig.twins["evs"].tick(3600)
    assert seen[-1] == pytest.approx(2.5 * np.eye(12)[3], abs=0.05)


def test_a_board_that_reboots_on_opening_is_polled_until_it_answers(rig, monkeypatch):
    monkeypatch.setattr(Evs, "timeout_s", 0.1)
    heard = []

    def booting(data):
        heard.append(data)
        return rig.twins["evs"].feed(data) if len(heard) > 2 else b"\xff\x00boot\n" * (len(heard) == 2)

    with on_a_pty(booting) as port, Evs(port, max_volts=9) as evs:
        assert evs.outputs == 12


@pytest.mark.skipif(not MICROPYTHON, reason="needs micropython; .ci/run installs it")
def test_the_whole_firmware_under_micropython(tmp_path, monkeypatch):
    tty = pytest.importorskip("tty")
    board_end, host_end = os.openpty()
    tty.setraw(host_end)
    monkeypatch.setattr(drivers.evs, "LEASE_S", 0.6)

    def dacs():
        bus = Dac8564Bus()
        mode, *events = (line.split() for line in (tmp_path / "pins").read_text().splitlines())
        assert mode == ["mode", "1"]
        for kind, value in events:
            bus.sync(int(value)) if kind == "sync" else bus.clock(int(value, 16), 4 * len(value))
        return bus.outputs.ravel()[:12].tolist()

    command = [MICROPYTHON, ROOT / "tests" / "pico" / "run.py", ROOT / "firmware"]
    with (
        (tmp_path / "pins").open("w") as pins,
        subprocess.Popen(command, stdin=board_end, stdout=board_end, stderr=pins) as board,
    ):
        try:
            with closing(Evs(os.ttyname(host_end), max_volts=7)) as evs:
                assert (evs.identity.serial, evs.outputs) == ("e661", 12)
                evs.set_volts(np.arange(12) * 0.3125)
                time.sleep(1)  # longer than the lease, which is renewed meanwhile
                assert dacs() == [2048 * n for n in range(12)]
                with pytest.raises(InstrumentError, match="over the board's limit"), evs.link.exchange(1):
                    evs._framing.write([65535] * 12)
                with evs.link.exchange(1):  # as if the host had frozen
                    time.sleep(1)
                assert dacs() == [0] * 12
                for call in (evs.volts, lambda: evs.set_volts(np.ones(12))):
                    with pytest.raises(InstrumentError, match="watchdog zeroed"):
                        call()
                evs.make_safe()
                evs.set_output(11, 5)
                evs.hold()
            time.sleep(1)
            assert dacs() == [0] * 11 + [32768]
        finally:
            board.kill()
            os.close(board_end)
            os.close(host_end)


def test_a_labs_own_framing_gets_the_limits_the_ramp_and_the_safe_state(make_lab):
    history = [[0] * 12]

    def own_board(line):
        if line.startswith(b"SET "):
            history.append([int(code) for code in line[4:].split(b",")])
        return {b"ID?\n": "7,12\n", b"GET?\n": ",".join(map(str, history[-1])) + "\n"}.get(line, "OK\n").encode()

    with on_a_pty(own_board) as port:
        others = {
            "radar_awg": "TCPIP::a::1::SOCKET",
            "scope": "TCPIP::b::1::SOCKET",
            "radar_osa": "TCPIP::c::1::SOCKET",
        }
        addresses = others | {"delay_1": "COM1", "delay_2": "COM2", "evs": port}  # only the EVS is opened
        changes = {f"instruments.{name}.address": address for name, address in addresses.items()}
        lab = make_lab(changes | {"instruments.evs.framing": "own_firmware.py:PlainText"})
        assert "own_firmware.py cannot be run" in str(lab.connect("radar", ["evs"]).failures["evs"])
        shutil.copy(ROOT / "examples" / "own_firmware.py", lab.path.parent)
        with lab.connect("radar", ["evs"]).instruments["evs"] as evs:
            with pytest.raises(LimitError, match="max_volts"):
                evs.set_output(0, 9.5)
            evs.set_output(0, 2.5)
        assert [codes[0] for codes in history] == [0, 5461, 10923, 16384, 10923, 5461, 0]
        with type(lab)(lab.path, sim=True).radar() as bench:  # a rehearsal uses the twin's own firmware
            bench.heat(np.ones((3, 4)))


def test_a_forgotten_driver_gives_up_its_lease_and_its_port(rig):
    port = rig.link("evs", "pty")
    rig.clock.every(1, rig.benches["radar"].tick)
    Evs(port, max_volts=9, clock=rig.clock).set_output(0, 2)
    gc.collect()
    rig.clock.sleep(12)
    with Evs(port, max_volts=9, clock=rig.clock) as evs:
        assert (evs.tripped(), evs.volts().any()) == (True, False)
