"""The cases. In a command, `{n}` is the size."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lightloop import app, drivers
from lightloop.app import jobs, upkeep
from lightloop.app.tables import read_inputs, read_weights
from lightloop.lab import write_starter
from lightloop.procedures.conv_stack import ConvStack

from . import labs
from .labs import lab


class Case(NamedTuple):
    name: str
    unit: str
    sizes: tuple[int, ...]
    prepare: Callable
    command: str | None
    call: Callable | None
    prepared_for: int | None = None  # if not for the size itself
    argument: Callable = int  # makes that of `call` from the size, before the timing begins


def on_twins(command):
    return f"{command} --sim-seed {labs.SEED}"


def awg_upload(values):
    with lab().radar() as bench:
        bench.wire("playback")
        bench.awg.configure(mode="single", memory="extended")
        began = bench.clock.now()
        bench.awg.play({1: drivers.Waveform(values, 0.2)})
        return bench.clock.now() - began


def shaper_uploads(rows):
    rng = np.random.default_rng(labs.SEED)
    with lab().frequency() as bench:
        began, shaper = bench.clock.now(), bench.filters[0]
        for _ in range(100):
            shaper.load(drivers.FilterProfile(shaper.frequency_thz[:rows], *rng.uniform(0, 6, (2, rows))))
        return bench.clock.now() - began


def job(name, unit, sizes, prepare, options, call, prepared_for=None):
    return Case(name, unit, sizes, prepare, on_twins(f"{name} {options}"), call, prepared_for)


def training(method, unit, sizes, option):
    def call(n):
        return jobs.train(lab(), "iris", method=method, **{"test_rows": 300, option: n})

    options = f"--test-rows 300 --{option.replace('_', '-')} {{n}}"
    return job(f"train iris --method {method}", unit, sizes, labs.starter, options, call, 0)


def reading(unit, sizes, prepare):
    """What is done with a stored run."""
    for suffix in ("nc", "csv", "mat"):
        command = f"runs export --out out.{suffix}"
        yield Case(command, unit, sizes, prepare, command, lambda n, to=suffix: app.export_run(last(), f"out.{to}"))
    yield Case("report", unit, sizes, prepare, "report", lambda n: app.report_run(last()))


def last():
    return lab().runs.open()


def set_weights(rings):
    weights, parked = read_weights(Path("weights.csv"))
    return jobs.set_weights(lab(), weights, parked=parked)


def acquire(count):
    return jobs.acquire(lab(), ConvStack.load("model.json"), read_inputs(Path("inputs.npy")))


def fit(points):
    from lightloop.app.fit import fit_file

    fit_file("ring.csv")


def demo(size):
    from lightloop.app.demo import run_demo

    run_demo("demos")


RINGS, POINTS = (12, 64), (100_000, 1_000_000)
CASES = [
    Case("--help", "", (0,), labs.starter, "--help", None),
    Case("init", "", (0,), labs.starter, "init new", lambda n: write_starter("new")),
    job("check", "rings", RINGS, labs.chip, "", lambda n: upkeep.check(lab())),
    job("safe", "rings", RINGS, labs.chip, "", lambda n: upkeep.make_safe(lab())),
    job("calibrate rings", "rings", RINGS, labs.chip, "", lambda n: jobs.calibrate_rings(lab())),
    job(
        "calibrate rings --method curves",
        "rings",
        RINGS,
        labs.chip,
        "",
        lambda n: jobs.calibrate_rings(lab(), method="curves"),
    ),
    job("calibrate drift", "rings", RINGS, labs.calibrated, "", lambda n: jobs.calibrate_drift(lab())),
    job("calibrate delays", "rings", RINGS, labs.calibrated, "", lambda n: jobs.calibrate_delays(lab())),
    job(
        "calibrate modulators --bench radar",
        "rings",
        RINGS,
        labs.calibrated,
        "",
        lambda n: jobs.calibrate_modulators(lab()),
    ),
    job(
        "calibrate modulators --bench frequency", "", (0,), labs.starter, "", lambda n: jobs.equalise_modulators(lab())
    ),
    job("weights set", "rings", RINGS, labs.calibrated, "weights.csv", set_weights),
    job(
        "weights verify",
        "vectors",
        (200, 2000),
        labs.calibrated,
        "--vectors {n}",
        lambda n: jobs.verify_weights(lab(), vectors=n),
        12,
    ),
    job("acquire", "inputs", (320, 3200), labs.echoes, "model.json inputs.npy", acquire),
    job(
        "radar run",
        "scenes",
        (80, 800),
        labs.calibrated,
        "--scenes {n}",
        lambda n: jobs.run_radar(lab(), scenes=n),
        12,
    ),
    training("paper", "iterations", (25, 250), "iterations"),
    training("pso", "iterations", (25, 250), "iterations"),
    training("model", "test rows", (300, 3000), "test_rows"),
    job("classify", "rows", (150, 1500), labs.trained, "rows.csv", lambda n: jobs.classify(lab(), "rows.csv")),
    job("retest", "", (0,), labs.trained, "", lambda n: jobs.retest(lab()), 150),
    job("realign", "", (0,), labs.trained, "", lambda n: jobs.realign(lab()), 150),
    job("stability", "", (0,), labs.trained, "", lambda n: jobs.stability(lab()), 150),
    Case("fit", "points", POINTS, labs.spectrum, "fit ring.csv", fit),
    Case("AWG upload", "samples", (10**6, 10**7), labs.starter, None, awg_upload, 0, labs.waveform),
    Case("100 WaveShaper uploads", "rows", (536, 5360), labs.starter, None, shaper_uploads, 0),
    job("resume", "readings", (4800, 48_000), labs.stopped_training, "", lambda n: jobs.resume(lab()) and None),
    Case(
        "resume a sweep",
        "points",
        POINTS,
        labs.stopped_sweep,
        None,
        lambda n: labs.meter_sweep(n, resume=True) and None,
    ),
    *reading("points", POINTS, labs.stopped_sweep),
    *reading("spectra", (71, 710), labs.spectra),
    Case("report", "rings", RINGS, labs.calibrated, "report", lambda n: app.report_run(last())),
    Case("runs show", "points", POINTS, labs.stopped_sweep, "runs show", lambda n: last().summary),
    Case("runs list", "runs", (1000, 10_000), labs.many_runs, "runs list", lambda n: app.list_runs(lab())),
    Case("demo", "", (0,), labs.starter, "demo", demo),
]
