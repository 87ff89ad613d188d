import json
import queue
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from browser import open_page
from conftest import COMMAND

from lightloop.app import Watch, sweep, watch
from lightloop.app.live_plots import LivePlots
from lightloop.drivers import InputError, Spectrum
from lightloop.lab import pace, runs

NASTY = "<img src=x onerror=alert(1)>"


def ask(url, path="/state", method="GET", **headers):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def test_the_command_serves_only_reads_and_only_to_loopback_names(lab):
    run = sweep(lab, lambda bench, x_mm: {"y_v": [1.0, np.nan, 3.0][x_mm]}, x_mm=[0, 1, 2])
    (lab.runs.folder / "0-damaged.sqlite").write_text("not a run" * 20)
    before = run.path.read_bytes()
    with subprocess.Popen([*COMMAND, "watch", "--json", "--lab", lab.path], stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            state = json.loads(ask(url)[1])
            assert [row["status"] for row in state["runs"]] == ["finished", "unreadable"]
            (plot,) = state["shown"]["plots"]
            assert (plot["x_label"], plot["y_label"], plot["lines"]) == ("X (mm)", "Y (V)", [[1, None, 3]])
            assert [ask(url, Host=host)[0] for host in ("localhost:9", "other.example", "localhost.example")] == [
                200,
                403,
                403,
            ]
            assert (ask(url, method="POST")[0], ask(url, "/../watch.py")[0]) == (501, 404)
            assert "there is no run" in json.loads(ask(url, "/state?run=../x")[1])["problem"]
            with pytest.raises(InputError, match="cannot be used"):
                Watch(lab, urlsplit(url).port)
        finally:
            server.terminate()
    assert run.path.read_bytes() == before


def test_a_long_run_is_thinned_and_no_step_is_read_twice(lab, monkeypatch):
    plots, decoded, loads = LivePlots(), [], runs.loads
    monkeypatch.setattr(runs, "loads", lambda text: decoded.append(text) or loads(text))

    def refresh():
        stored = lab.runs.open()
        decoded.clear()
        return plots.of(stored)[0]["lines"][0], len(decoded) // 2

    with lab.radar() as bench, lab.record(bench, "mine", 0) as run:
        bench.after_step = lambda: bench.clock.sleep(1)
        for count, most_read in ((2000, 230), (9, 5)):
            for _ in range(count):
                run.step("count", lambda: run.steps_done)
            line, read = refresh()
            assert (line[:2], line[-1], read <= most_read) == ([0, 9], run.steps_done - 1, True)
        run.withdraw(3, RuntimeError("doubt"))
        assert refresh()[0] == [0, 1, 2]


def test_the_time_left_leaves_out_steps_that_were_recalled(monkeypatch):
    noted, now = {}, [0.0]
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: now[0], time=lambda: 1000 + now[0]))
    stage = pace.Pace(SimpleNamespace(note=noted.update))
    stage.stage("Sweeping", 100)
    for step in range(60):
        now[0] += 0 if step < 50 else 2
        stage.advance(recalled=step < 50)
    assert noted["progress"] == {"stage": "Sweeping", "done": 60, "total": 100, "ends_at": 1020 + 80}


def test_a_browser_follows_a_running_run(lab, tmp_path, monkeypatch):
    asked, state, nm = queue.Queue(), watch._View.state, np.linspace(1549, 1551, 5001)

    def after_ten_more_steps(view, chosen):
        asked.put(None)
        asked.join()
        return state(view, chosen)

    def measure():
        through = 1 - 0.9 / (1 + (50 * (nm - 1549.5) - run.steps_done) ** 2)
        return {"": Spectrum(nm, 1e-3 * through, 0.01), "bands_mw": through[[1500, 2200]], NASTY: run.steps_done**2}

    monkeypatch.setattr(watch._View, "state", after_ten_more_steps)
    monkeypatch.setattr(pace, "_EVERY_S", 0)
    with Watch(lab) as page, lab.radar() as bench, lab.record(bench, NASTY, 0) as run:
        run.stage("Heating", 100_000)
        with open_page(page.url, tmp_path) as browser, ThreadPoolExecutor() as pool:
            printed = pool.submit(browser.communicate, timeout=60)
            while not printed.done():
                with suppress(queue.Empty):
                    asked.get(timeout=0.1)
                    for _ in range(10):
                        run.step("point", measure, heater_v=run.steps_done / 10)
                    asked.task_done()
            browser.kill()
    shown = printed.result()[0]
    assert re.search(r"Heating: [2-9]0 of 100,000, [^<]* left", shown)  # not what it first saw
    assert ">Wavelength (nm)<" in shown
    assert ">Heater (V)<" in shown
    assert len(re.findall(r'class="curve" d="M[\d.]+ [\d.]+h0L', shown)) == 5
    assert "<b>Simulated.</b>" in shown
    assert "<h2>&lt;img" in shown
    assert "<img" not in re.sub(r'aria-label="[^"]*"', "", shown)
