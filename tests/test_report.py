import re
import shutil

import numpy as np
import pytest
from browser import open_page
from conftest import ROOT, lightloop
from matplotlib.image import imread

from lightloop.app import Lab, report_run, run_procedure, sweep
from lightloop.app.general_plots import general
from lightloop.app.thinning import extremes
from lightloop.drivers import InputError, Spectrum, Trace

NASTY = "<script>document.title='x'</script>$\\oops$"


def labels(run):
    return [[(axis.get_xlabel(), axis.get_ylabel()) for axis in figure.axes] for _, figure in general(run)]


def test_an_unfinished_sweep_has_labelled_figures_that_a_browser_shows(lab, tmp_path):
    def measure(bench, heater_v):
        if heater_v > 4:
            raise RuntimeError(NASTY)
        bench.clock.sleep(10)
        nm = np.linspace(1550, 1551, 200)
        return {"": Spectrum(nm, 1 / (1 + (20 * (nm - 1550.1) - heater_v**2) ** 2), 0.01), NASTY: heater_v**2}

    with pytest.raises(RuntimeError):
        sweep(lab, measure, heater_v=np.linspace(0, 5, 21))
    run = lab.runs.open()
    assert labels(run)[0] == [("Wavelength (nm)", "Heater (V)"), ("", "Power (mW)")]
    path = report_run(run)
    assert re.findall(r'(?:src|href)="([^,]*)', path.read_text(encoding="utf-8")) == ["data:image/png;base64"] * 2
    page = open_page(path.as_uri(), tmp_path).communicate(timeout=60)[0]
    assert "<title>lightloop report</title>" in page
    for text in (
        "<b>Simulated.</b>",
        "17 steps stored. &lt;script&gt;",
        "DSOS804A",
        "input heater_v",
        "not measured",
        "2 min 50 s up to here",
    ):
        assert text in page
    pixels = (255 * imread(tmp_path / "page.png")[..., :3]).round()
    for colour in ([255, 243, 205], [68, 1, 84]):  # the banner, and the map's floor
        assert (pixels == colour).all(-1).mean() > 0.01


def test_figures_follow_the_shape_of_the_readings(lab):
    def traces(bench, bank, mode, delay_ps):
        return Trace(np.arange(30.0) * delay_ps, delay_ps, 1e-9)

    def mine(run, bench):
        for volts in (0.0, 2.0, 1.0):
            run.step("field", lambda: 1j * run.steps_done, heater_v=volts, bank=0)
        return {"accuracy": "good", "wait_seconds": np.nan, "gain": 1j, "more": {"levels": np.ones(2)}}

    run = sweep(lab, traces, bank=[1, 2], mode=["a", "b"], delay_ps=[1.0, 2.0])
    assert labels(run) == [[("Time (s)", "Voltage (V)")]]
    assert "at Bank = 1, Mode = a." in next(general(run))[0]
    run = sweep(lab, lambda bench, mode, x_mm: x_mm, mode=list("abcdefghi"), x_mm=[*range(5), *range(5)])
    assert labels(run)[0][0] == ("X (mm): position in the order taken", "Mode")
    run = run_procedure(lab, mine)
    assert labels(run) == [[("Heater (V)", "Field, magnitude")]]
    assert "<td>good</td>" in report_run(run).read_text(encoding="utf-8")
    assert '"levels": [1.0, 1.0]' in lightloop("runs", "show", "--json", cwd=lab.path.parent).stdout
    with pytest.raises(InputError, match=r"must end in \.html"):
        report_run(run, lab.path)


def test_a_released_run_that_failed_has_a_figure(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "v2", tmp_path, dirs_exist_ok=True)
    assert labels(Lab(tmp_path / "lab.yaml").runs.open()) == [[("Wavelength (nm)", "Power (mW)")]]


def test_thinning_keeps_a_narrow_dip():
    values = np.ones(100_003)
    values[[5, 77_777, -1]] = np.nan, 0, 2
    kept = extremes(values, 100)
    assert len(kept) <= 100
    assert {77_777, 100_002} <= set(kept)


def test_the_terminal_says_how_long_a_rehearsal_would_take(lab):
    sweep(lab, lambda bench, x: bench.clock.sleep(3600) or x, x=[1, 2])
    assert "On hardware this would take about 2 h 0 min" in lightloop("runs", "show", cwd=lab.path.parent).stdout
