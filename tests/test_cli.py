import re
from pathlib import Path

import psutil
import pytest
from conftest import lightloop, result_of

from lightloop.app import jobs
from lightloop.app.demo import run_demo


def test_the_demo_runs_the_whole_job_and_writes_one_report(tmp_path):
    demo = result_of("demo", cwd=tmp_path)
    assert demo["rings"]["true_accuracy_bits"] > 9
    assert demo["acquire"]["nrmse"] < 0.02
    radar, training = demo["radar"], demo["training"]
    assert (radar["training_scenes"], radar["validation_scenes"], radar["passes"]) == (220, 100, 12)
    assert radar["captures"] < 320 * 8 + 200
    assert radar["accuracy_after"] > 0.95
    assert (training["readings"] <= 4800, training["test_rows"]) == (True, 3000)
    assert training["test_accuracy"] > 0.85

    page = Path(demo["report"]).read_text(encoding="utf-8")
    assert "Simulated." in page
    sources = re.findall(r'(?:src|href)="([^,]*)', page)
    assert (set(sources), len(sources) > 9) == ({"data:image/png;base64"}, True)


def test_a_demo_that_is_interrupted_leaves_no_process(tmp_path, monkeypatch):
    def interrupted(*arguments, **options):
        started.extend(set(psutil.Process().children()) - before)
        raise KeyboardInterrupt

    started, before = [], set(psutil.Process().children())
    monkeypatch.setattr(jobs, "calibrate_rings", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_demo(tmp_path)
    assert [process.is_running() for process in started] == [False]
    assert not list(tmp_path.rglob("models"))


def test_a_first_session(tmp_path):
    def text(*arguments):
        done = lightloop(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    text("init")
    assert re.search(r"scope +PASS +DSOS804A .*\(simulated\)", text("check"))
    assert "Testing the model: " in text("calibrate", "rings")
    (tmp_path / "weights.csv").write_text("park,0.5,1.0,park\n" * 3)
    assert "back at zero" in text("weights", "set", "weights.csv", "--layer", 0)
    assert [run["procedure"] for run in result_of("runs", "list", cwd=tmp_path)["runs"]] == [
        "calibrate rings",
        "weights set",
    ]
    shown = result_of("runs", "show", "last", cwd=tmp_path)
    assert (shown["parked"], shown["sideband_ghz"], shown["status"]) == (6, 10, "finished")
    assert Path(result_of("report", "last", cwd=tmp_path)["report"]).is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["weights", "verify"], "run `lightloop calibrate rings`"),
        (["weights", "set", "absent.csv"], "absent.csv"),
        (["calibrate", "rings", "--method", "guess"], "must be model or curves"),
        (["runs", "show", "nope"], "there is no run nope"),
        (["check", "--lab", "absent.yaml"], "absent.yaml does not exist"),
    ],
)
def test_errors_are_one_clear_line(lab, arguments, message):
    done = lightloop(*arguments, "--json", cwd=lab.path.parent)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
