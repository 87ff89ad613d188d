"""The whole job on the built-in benches."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import numpy as np

from ..drivers.errors import LightloopError
from ..lab import Lab, StoredRun, write_starter
from ..lab.run import Watcher
from ..procedures.conv_stack import ConvLayer, ConvStack
from ..procedures.radar_echoes import draw_scenes, simulate_echoes
from . import jobs
from .report import write_report
from .wording import figure

HEADINGS = ("Figure", "Simulated", "Paper")


def run_demo(
    folder: str | Path = "lightloop-demo", *, seed: int = 0, sim_seed: int = 0, watcher: Watcher | None = None
) -> dict[str, Any]:
    """Runs in a new lab inside `folder`, which keeps its runs and one report of them all.

    `watcher` follows the radar bench.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M%S}-", dir=folder)).resolve()
    lab = Lab(write_starter(home), sim_seed=sim_seed, watcher=watcher)

    with _training_meanwhile(lab, seed) as trained:
        runs = _on_the_radar_bench(lab, seed) | {"training": trained()}

    result: dict[str, Any] = {name: run.summary for name, run in runs.items()}
    shown = [runs[name] for name in ("calibration", "rings", "acquire", "radar", "training")]
    report = write_report(shown, home / "report.html", "lightloop demo", [HEADINGS, *beside_the_papers(result)])
    return result | {"simulated": True, "report": str(report)}


def _on_the_radar_bench(lab: Lab, seed: int) -> dict[str, StoredRun]:
    runs = {"calibration": jobs.calibrate_rings(lab, method="model", seed=seed)}
    rng = np.random.default_rng(seed)
    runs["weights"] = jobs.set_weights(lab, rng.random(lab.radar_config.shape), seed=seed)
    runs["rings"] = jobs.verify_weights(lab, seed=seed)
    runs["radar"] = jobs.run_radar(lab, seed=seed)
    model = ConvStack([ConvLayer(**layer) for layer in runs["radar"].facts["model"]["layers"]])
    echoes = simulate_echoes(lab.radar_config, *draw_scenes(rng, 2))
    runs["acquire"] = jobs.acquire(lab, model, echoes, seed=seed)
    return runs


@contextmanager
def _training_meanwhile(lab: Lab, seed: int) -> Iterator[Callable[[], StoredRun]]:
    """The benches share nothing, so the second gets a process of its own. What it yields waits for that run.

    It is the command, since multiprocessing would run a caller's script again on Windows.
    """
    command = [sys.executable, "-m", "lightloop.app", "train", "iris", "--json"]
    command += [f"--seed={seed}", f"--sim-seed={lab.sim_seed}"]
    with Popen(command, cwd=lab.path.parent, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, text=True) as process:

        def trained() -> StoredRun:
            result, said = process.communicate()
            if process.returncode:
                raise LightloopError(f"the demo's training stopped with status {process.returncode}:\n{said}")
            return lab.runs.open(json.loads(result)["run"])

        try:
            yield trained
        finally:
            process.kill()
            process.wait()


def beside_the_papers(result: dict[str, Any]) -> list[tuple[str, str, str]]:
    rows = [
        ("Ring calibration: settings", "calibration", "settings", "not given"),
        ("Weight accuracy, bits", "rings", "true_accuracy_bits", "not given"),
        ("Feature maps: NRMSE", "acquire", "nrmse", "not given"),
        ("Radar: pretraining", "radar", "accuracy_pretraining", "99.5 %"),
        ("Radar: before transfer", "radar", "accuracy_before", "under 25 %"),
        ("Radar: after transfer", "radar", "accuracy_after", "97.5 %"),
        ("Radar: captures", "radar", "captures", "7,680"),
        ("Iris: in situ", "training", "test_accuracy", "91.7 %, best of 20"),
        ("Iris: linear classifier", "training", "linear_accuracy", "95.6 %"),
        ("Iris: readings", "training", "readings", "4,800"),
    ]
    return [(label, figure(key, result[part][key]), paper) for label, part, key, paper in rows]
