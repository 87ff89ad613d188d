import runpy
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray
from conftest import ROOT, write_lab

from lightloop.app import Lab, list_runs, run_procedure, sweep
from lightloop.drivers import InputError, Segments, Spectrum, Trace
from lightloop.lab import Result


def test_the_example_sweeps_stores_reloads_and_plots_in_ten_lines(lab, monkeypatch, capsys):
    example = ROOT / "examples" / "sweep.py"
    assert len([line for line in example.read_text(encoding="utf-8").splitlines()[1:] if line]) <= 10
    monkeypatch.chdir(lab.path.parent)
    runpy.run_path(str(example))
    power = lab.runs.open().dataset()["power_mw"]
    assert (power.dims, power.units, power["heater_v"].units) == (("heater_v", "wavelength_nm"), "mW", "V")
    assert abs(power[-1] - power[0]).max() > 0.3 * power.max()  # the ring has moved
    assert (lab.path.parent / "sweep.png").is_file()
    assert "On hardware this would take about 2 min" in capsys.readouterr().err


def test_a_stopped_grid_has_gaps_and_its_resume_measures_only_those(lab):
    taken, stop = [], [4]

    def measure(bench, mode, bank, volts):
        if len(taken) in stop:
            raise KeyboardInterrupt
        taken.append((mode, bank, volts))
        return {"count": len(taken) - 1, "lit": False, "note": mode, "field": np.array([1j, volts])}

    settings = {"mode": ["a", "bc"], "bank": 2, "volts": [0.0, 0.5, 1.0]}
    with pytest.raises(KeyboardInterrupt):
        sweep(lab, measure, **settings)
    part = lab.runs.open().dataset()
    np.testing.assert_equal(part["count"].values, [[0, 1, 2], [3, np.nan, np.nan]])
    np.testing.assert_equal(part["lit"].values[1], [0, np.nan, np.nan])
    assert np.isnan(part["field"].values[1, 1:].imag).all()
    assert (part.status, part["note"].values[1].tolist()) == ("interrupted", ["bc", "", ""])

    stop.clear()
    sweep(lab, lambda bench, x: x, x=[1])  # a later run of another function is not in the way
    with pytest.raises(InputError, match=r"settings\.volts was"):
        sweep(lab, measure, **settings | {"volts": [0.0, 0.5, 2.0]}, resume=True)
    for _ in range(2):  # the second finds it finished
        whole = sweep(lab, measure, **settings, resume=True).dataset()
    assert taken == [(mode, 2, volts) for mode in settings["mode"] for volts in settings["volts"]]
    assert (whole.run, whole["count"].dtype, whole["lit"].dtype) == (part.run, int, bool)
    assert whole["field"].sel(mode="bc", volts=0.5).values.tolist() == [1j, 0.5]
    assert [run["status"] for run in list_runs(lab)] == ["finished"] * 2


def test_readings_get_their_axes_and_take_no_settings_name(lab):
    def measure(bench, volts, name):
        size = 2 + int(volts[0])
        spectrum = Spectrum(np.linspace(1550, 1551, size), np.ones(size), 0.01)
        segments = Segments(np.ones((2, 3)), np.array([0.0, 1.0]), 0.5, np.array([0.0, 9.0]))
        return {"drop": spectrum, "": Trace(volts * 2, -1.0, 0.25), "burst": segments, "lost": None if size > 2 else 1}

    data = sweep(lab, measure, volts=[[0.0, 1.0], [1.0, 3.0]], name="x").dataset()
    assert (data["volts"].values.tolist(), data["read_volts"].values.tolist()) == ([[0, 1], [1, 3]], [[0, 2], [2, 6]])
    assert data["read_volts"]["time_s"].values.tolist() == [-1, -0.75]
    np.testing.assert_equal(data["drop_wavelength_nm"].values, [[1550, 1551, np.nan], [1550, 1550.5, 1551]])
    np.testing.assert_equal(data["drop_power_mw"].values, [[1, 1, np.nan], [1, 1, 1]])
    assert data["burst_time_s"].values[0].tolist() == [[0, 0.5, 1], [1, 1.5, 2]]
    np.testing.assert_equal(data["lost"].values, [1, np.nan])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"x": []}, "x has no values"),
        ({"x": 1}, "needs a setting with a list"),
        ({"x": [1, np.nan]}, "must be finite"),
        ({"x": [[1], [1, 2]]}, "same shape"),
        ({"x": [1, "a"]}, "all of numbers or all of text"),
        ({"x": {1, 2}}, "must be a list or an array"),
        ({"y": [1]}, r"must take \(bench, y\)"),
        ({"x": range(20_000), "y": range(20_000)}, "400,000,000"),
        ({"x": [1], "bench": "optical"}, "must be radar or frequency"),
        ({"x": [1], "resume": True}, "there is no run of sweep of"),
    ],
)
def test_bad_input_is_refused_before_the_bench_opens(lab, settings, message):
    with pytest.raises(InputError, match=message):
        sweep(lab, lambda bench, x: x, **settings)
    assert not lab.data_dir.exists()


def test_a_forgotten_return_stops_the_sweep_at_once(lab):
    with pytest.raises(InputError, match="returned nothing"):
        sweep(lab, lambda bench, x: None, x=[1, 2])


def test_a_sweep_keeps_no_readings_in_memory(lab):
    held = []

    def measure(bench, x):
        held.append(tracemalloc.get_traced_memory()[0])
        return np.zeros(5000)

    tracemalloc.start()
    try:
        sweep(lab, measure, x=range(100))
    finally:
        tracemalloc.stop()
    assert held[-1] - held[10] < 10 * 40_000


def test_a_plain_function_is_recorded_made_safe_and_resumed_in_any_thread(lab):
    def train(run, bench, count):
        def read():
            if run.steps_done == 2 and not run.resumed:
                raise RuntimeError("oops")
            bench.heat(np.full((3, 4), 1.0))
            return run.rng.random()

        values = np.array([run.step("level_v", read, index=index) for index in range(count)])
        return {"mean_v": values.mean(), "levels_v": values}

    with pytest.raises(RuntimeError, match="oops"):
        run_procedure(lab, train, count=4, seed=5)
    with lab.radar() as bench:
        assert not bench.evs.volts().any()
    assert lab.runs.open().dataset()["level_v"]["index"].values.tolist() == [0, 1]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_procedure, lab, train, count=4, seed=5, resume=True).result()
    expected = np.random.default_rng(5).random(4)
    assert (run.dataset()["levels_v"].values.tolist(), run.summary["mean_v"]) == (expected.tolist(), expected.mean())
    assert "train(), finished, 4 steps, simulated" in repr(run)
    assert lab.watcher is None


def test_a_procedure_may_return_a_dataset_and_is_told_of_what_cannot_be_stored(lab):
    given = xarray.Dataset({"gain_db": ("port", [1.0, 2.0])}, {"port": ["in", "out"]}, {"best": "out"})
    run = run_procedure(lab, lambda run, bench: given, bench="frequency")
    assert (run.dataset().equals(given), run.summary["best"]) == (True, "out")
    with pytest.raises(InputError, match="the result cannot be stored"):
        run_procedure(lab, lambda run, bench: Result({}, {"x": (("a", "b"), np.ones(2))}))
    with pytest.raises(InputError, match="the input where: a set cannot be stored"):
        run_procedure(lab, lambda run, bench, where: None, where={1})


def test_a_rehearsal_is_not_taken_for_the_hardware_run_to_resume(tmp_path):
    names = ("radar_awg", "scope", "radar_osa")
    changes = {f"instruments.{name}.address": f"TCPIP::127.0.0.1::{n + 1}::SOCKET" for n, name in enumerate(names)}
    changes |= {"instruments.evs.address": str(tmp_path / "evs")}
    changes |= {f"instruments.delay_{n}": {"driver": "manual_delay", "travel_ps": 560} for n in range(3)}
    path = write_lab(tmp_path, changes)
    sweep(Lab(path, sim=True), lambda bench, x: x, x=[1])
    with pytest.raises(InputError, match="is a rehearsal"):
        sweep(Lab(path), lambda bench, x: x, x=[1], resume=True)


CELL = """
from lightloop.app import Lab, sweep
from lightloop.lab.operator import prompt

def measure(bench, bank):
    bench.operator.default = prompt  # as on hardware
    bench.monitor(bank)
    return bank

sweep(Lab("lab.yaml"), measure, bank=[0, 1])
"""


def test_in_jupyter_there_are_prompts_a_bar_and_a_readable_run(lab, monkeypatch):
    manager = pytest.importorskip("jupyter_client.manager")
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(lab.path.parent / name))
    kernel, client = manager.start_new_kernel(cwd=lab.path.parent)
    asked, shown = [], []

    def answer(message):
        asked.append(message["content"]["prompt"])
        client.input("")

    try:
        options = {"timeout": 60, "output_hook": lambda message: shown.append(message["content"])}
        client.execute_interactive(CELL, allow_stdin=True, stdin_hook=answer, **options)
        unattended = client.execute_interactive(CELL, allow_stdin=False, **options)["content"]
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert [text[-30:] for text in asked] == [f"bank {n}. Press Enter when done. "[-30:] for n in (0, 1)]
    printed = "".join(item.get("text", "") for item in shown)
    assert f"\r{'█' * 20} Sweeping: 2/2" in printed
    assert "\x1b" not in printed
    assert any("finished, 2 steps" in item["data"]["text/plain"] for item in shown if "data" in item)
    assert "needs an operator" in unattended["evalue"]
