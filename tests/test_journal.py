import io
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from rich.console import Console

from lightloop.app import progress
from lightloop.app.report import write_report
from lightloop.drivers import InputError, LightloopError, Trace
from lightloop.lab import Result, codec
from lightloop.lab.operator import Operator

KILLED = """
import os, sys
from lightloop.lab import Lab
lab = Lab(sys.argv[1])
with lab.radar() as bench, lab.record(bench, "mine", 0) as run:
    for n in range(50):
        run.step("count", lambda: n)
    os._exit(1)
"""


def test_a_run_can_be_read_as_it_goes_with_how_it_was_made(make_lab):
    lab = make_lab({"instruments.radar_osa.password": "hunter2"})
    with lab.radar() as bench, lab.record(bench, "mine", 7, size=3) as run:
        values = run.step("noise", lambda: run.rng.random(3).astype(np.float32), volts=np.eye(2))
        bench.monitor(1)
        stored = lab.runs.open()
        assert stored.facts["status"] == "running"
        (step,) = stored.steps()
        assert (step.value.tobytes(), step.inputs["volts"].tolist()) == (values.tobytes(), [[1, 0], [0, 1]])
        run.finish(Result({"answer": 1}))
    stored = lab.runs.open(run.id)
    assert stored.summary == {"run": run.id, "simulated": True, "bench_seconds": pytest.approx(30), "answer": 1}
    assert (stored.facts["seed"], stored.inputs) == (7, {"size": 3})
    assert stored.facts["config"]["instruments"]["evs"]["max_volts"] == 9
    assert stored.facts["instruments"]["scope"]["model"] == "DSOS804A"
    assert stored.facts["software"]["lightloop"]
    assert [request.values for request in stored.requests()] == [{"bank": 1}]
    assert b"hunter2" not in stored.path.read_bytes()


def test_a_killed_run_keeps_every_step_and_reads_as_interrupted(lab):
    subprocess.run([sys.executable, "-c", KILLED, lab.path], check=False)
    stored = lab.runs.open()
    assert stored.facts["status"] == "interrupted"
    assert [step.value for step in stored.steps()] == list(range(50))


def test_a_failed_run_is_reported_with_its_cause_as_text(lab, tmp_path):
    with pytest.raises(RuntimeError), lab.radar() as bench, lab.record(bench, "train", 0):
        raise RuntimeError("<script>oops")
    page = write_report([lab.runs.open()], tmp_path / "report.html").read_text(encoding="utf-8")
    assert "This run is failed" in page
    assert "<td>stopped</td><td>at 0 s: &lt;script&gt;oops" in page


def test_a_newer_format_is_refused(calibrated):
    with closing(sqlite3.connect(calibrated.runs.open().path)) as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="newer lightloop"):
        calibrated.runs.open()


def test_the_operator_is_prompted_unless_something_takes_over(monkeypatch, capsys):
    operator, turned = Operator(), []
    operator.take_over("target", turned.append)
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n"))
    operator.ask("target", "Turn it.", angle_deg=3)
    operator.ask("monitor", "Move the fibre.")
    assert [request.values for request in turned] == [{"angle_deg": 3}]
    assert "Move the fibre. Press Enter" in capsys.readouterr().err
    with pytest.raises(LightloopError, match="needs an operator"):
        operator.ask("monitor", "Move it again.")


def test_an_enter_typed_ahead_confirms_nothing(monkeypatch):
    delays_s = [0, 0, 0.6]
    terminal = SimpleNamespace(isatty=lambda: True, readline=lambda: time.sleep(delays_s.pop(0)) or "\n")
    monkeypatch.setattr(sys, "stdin", terminal)
    Operator().ask("wiring", "Move the cable.")
    assert not delays_s


def test_readings_are_stored_exactly_or_refused():
    stored = codec.loads(codec.dumps([Trace(np.arange(3.0), 0.1, 0.2), np.complex128(1j)]))
    assert (stored[0]["volts"].tolist(), stored[0]["step_s"], stored[1]) == ([0, 1, 2], 0.2, 1j)
    for value in (np.ma.masked_less([1.0, 2.0], 2), np.zeros(1, "i4,f4"), np.array([None])):
        with pytest.raises(TypeError, match="cannot be stored"):
            codec.dumps(value)


def test_the_progress_bar_shows_the_time_left(monkeypatch):
    screen, seconds = io.StringIO(), [0]
    console = Console(file=screen, force_terminal=True, force_interactive=True, width=100, get_time=lambda: seconds[0])
    monkeypatch.setattr(progress, "Console", lambda **_: console)
    bar = progress.ProgressBar()
    bar.stage("Sweeping", 100)
    for seconds[0] in range(0, 20, 2):
        bar.advance()
    bar.pause()
    assert "10/100" in screen.getvalue()
    assert "0:03:00" in screen.getvalue()
