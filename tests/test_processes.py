"""Signals, kills and second processes, against served twins."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
from conftest import FastClock, Rig, lightloop, result_of, write_lab

from lightloop import drivers
from lightloop.app import upkeep
from lightloop.lab import Lab
from lightloop.sims.servers import TwinServer

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")

START = """
import signal, sys, time, numpy as np
from lightloop.drivers import *
from lightloop.app import upkeep
from lightloop.lab import Lab
signal.signal(signal.SIGINT, signal.default_int_handler)
at = {name: item.address for name, item in Lab(sys.argv[1]).config.instruments.items() if name != "delay_0"}
def wait():
    print("live", flush=True)
    sys.stdin.readline()
WAVE = {1: Waveform(np.zeros(2560), 0.5)}
"""
BENCH = """
with Lab(sys.argv[1]).radar() as bench:
    bench.wire("playback")
    bench.play(WAVE)
    bench.heat(np.full((3, 4), 5.0))
    wait()
    bench.play(WAVE)
"""
DRIVERS = """
with M8195A(at["radar_awg"]) as awg, Evs(at["evs"], max_volts=9, slew_v_per_s=20) as evs:
    awg.play(WAVE)
    evs.set_volts(np.full(12, 5.0))
    wait()
"""
NO_WITH = """
M8195A(at["radar_awg"]).play(WAVE)
evs = Evs(at["evs"], max_volts=9)
evs.set_volts(np.full(12, 5.0))
wait()
1 / 0
"""


@pytest.fixture
def rig(make_lab):
    with ExitStack() as stack:
        control = TwinServer()
        rig = Rig(make_lab().config, FastClock(200), stack, control.port)
        control.start(rig.benches["radar"])
        stack.callback(control.stop)
        yield rig


@pytest.fixture
def path(rig, tmp_path):
    """A lab.yaml for twins that are served from this process, with the EVS on a real serial port."""
    addresses = {name: rig.link(name, "pty" if name == "evs" else "socket") for name in rig.benches["radar"].twins}
    return write_lab(tmp_path / "client", {f"instruments.{name}.address": at for name, at in addresses.items()})


@pytest.fixture
def outputs(rig):
    return lambda: (rig.twins["radar_awg"].values["on1"], max(rig.twins["evs"].state()["codes"]))


@contextmanager
def running(script, path, outputs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", START + script, path], text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "live\n", process.stderr.read()
            assert outputs() == (1, 32768)
            yield process
            process.wait(30)
        finally:
            process.kill()


@pytest.mark.parametrize("script", [BENCH, DRIVERS], ids=["bench", "drivers"])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_nothing_live_however_often_it_comes(path, outputs, script, name):
    with running(script, path, outputs) as process:
        while outputs() != (0, 0) and process.poll() is None:
            process.send_signal(getattr(signal, name))
            time.sleep(0.001)
    assert outputs() == (0, 0)


def test_a_script_that_fails_with_no_with_block_leaves_nothing_live(path, outputs):
    with running(NO_WITH, path, outputs) as process:
        assert "ZeroDivisionError" in process.communicate("\n")[1]
    assert outputs() == (0, 0)


def test_after_a_kill_the_watchdog_covers_the_heaters_and_safe_the_rest(path, outputs, rig):
    with running(BENCH, path, outputs) as process:
        process.kill()
    rig.benches["radar"].tick(10.1)
    assert outputs() == (1, 0)
    result_of("safe", cwd=path.parent)
    assert outputs() == (0, 0)


def test_a_second_process_is_told_who_holds_an_instrument_by_any_address(path, outputs, rig):
    with running(BENCH, path, outputs) as process:
        heard = rig.listen("scope")
        failed = lightloop("check", cwd=path.parent)
        assert (failed.stdout.count(f"is in use by process {process.pid} (-c, since "), heard) == (6, [])
        with pytest.raises(drivers.InUse, match=f"process {process.pid}"):
            drivers.M8195A(rig.link("radar_awg", "hislip"))
        assert outputs() == (1, 32768)
        process.communicate("\n")
    assert process.returncode == 0
    assert result_of("check", cwd=path.parent)["ok"]


@pytest.mark.parametrize("frozen", [False, True])
def test_safe_works_while_a_hung_run_holds_the_bench_and_that_cannot_switch_on_again(path, outputs, frozen):
    with running(BENCH, path, outputs) as process:
        if frozen:
            process.send_signal(signal.SIGSTOP)
        result_of("safe", cwd=path.parent)
        assert outputs() == (0, 0)
        process.send_signal(signal.SIGCONT)
        assert "was taken over by `lightloop safe`" in process.communicate("\n")[1]
    assert outputs() == (0, 0)


def test_twins_in_a_process_are_held_too_and_outlive_a_kill(lab):
    script = START + BENCH.replace("    wait()", "    bench.after_step()\n    wait()")
    with subprocess.Popen(
        [sys.executable, "-c", script, lab.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        with pytest.raises(drivers.InUse, match=f"the simulated radar bench in .* is in use by process {process.pid}"):
            Lab(lab.path).connect("radar")
        process.kill()
    with closing(lab.connect("radar")) as station:
        assert station.instruments["radar_awg"].outputs_on() == [1, 3]
    with lab.radar() as bench:  # before anyone is asked to the bench
        assert bench.awg.outputs_on() == []


def test_safe_from_the_same_process_stops_its_run_too(path, outputs):
    with Lab(path).radar() as bench:
        bench.heat(np.full((3, 4), 5.0))
        upkeep.make_safe(Lab(path))
        with pytest.raises(drivers.TakenOver):
            bench.restore()
        assert outputs() == (0, 0)
