"""What each case starts from. Each function fills the current folder, for a size."""

import csv
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import yaml
from chips import write_lab

from lightloop.app import jobs, sweep
from lightloop.drivers import ScpiInstrument
from lightloop.lab import Lab, write_starter
from lightloop.procedures.conv_stack import ConvLayer, ConvStack
from lightloop.sims.own import OwnTwin

SEED = 2000  # of the twins and the inputs; nothing was tuned on it


def lab():
    return Lab(sim_seed=SEED)


def starter(size=None):
    write_starter()


def chip(rings):
    write_lab(Path(), large=rings == 64)


def calibrated(rings):
    chip(rings)
    jobs.calibrate_rings(lab())
    np.savetxt("weights.csv", np.random.default_rng(SEED).random(lab().radar_config.shape), delimiter=",")


def echoes(count):
    calibrated(12)
    rng = np.random.default_rng(SEED)
    ConvStack([ConvLayer(rng.normal(size=(4, inputs, 3)), stride=2) for inputs in (2, 4)]).save("model.json")
    np.save("inputs.npy", rng.normal(size=(count, 2, 47)))


def waveform(samples):
    return np.random.default_rng(SEED).uniform(-1, 1, samples // 256 * 256)


def trained(rows):
    from sklearn.datasets import load_iris

    starter()
    jobs.train(lab(), method="model", test_rows=30)
    flowers = load_iris().data[np.random.default_rng(SEED).integers(150, size=rows)]
    with Path("rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [[name.removesuffix(" (cm)") for name in load_iris().feature_names], *flowers.tolist()]
        )


def spectrum(points):
    """A ring's through port over 100 nm, with noise."""
    nm = np.linspace(1500, 1600, points)
    dips = 1 - 0.95 / (1 + (np.sin(np.pi * 2.3e5 / nm) * 30) ** 2)
    dbm = 10 * np.log10(dips) + np.random.default_rng(SEED).normal(-10, 0.05, points)
    header = "wavelength_nm,power_dbm"
    np.savetxt("ring.csv", np.column_stack([nm, dbm]), ["%.5f", "%.2f"], ",", header=header, comments="")


class MeterTwin(OwnTwin):
    MODEL = "PM1"

    def commands(self):
        self.on(":MEASure?", lambda volts: float(volts) ** 2)


class Meter(ScpiInstrument):
    MODELS, TWIN = ("PM1",), MeterTwin


def own_bench(size=None):
    meter = {"driver": f"{__name__}:Meter", "address": "sim", "bench": "own"}
    Path("lab.yaml").write_text(yaml.safe_dump({"version": 1, "instruments": {"meter": meter}}))


def meter_sweep(points, stop_at=None, **options):
    def read(bench, row, bias_v):
        if (row, bias_v) == stop_at:
            raise KeyboardInterrupt
        return bench.instruments["meter"].parse(f":MEAS? {bias_v}", float)

    return sweep(lab(), read, row=range(points // 1000), bias_v=np.linspace(0, 1, 1000), progress=False, **options)


def stopped_sweep(points):
    """All but its last point."""
    own_bench()
    with suppress(KeyboardInterrupt):
        meter_sweep(points, stop_at=(points // 1000 - 1, 1.0))


def spectra(count):
    def read(bench, heater_v):
        bench.wire("spectrum")
        bench.light("broadband")
        bench.heat(np.full((3, 4), heater_v))
        return bench.sweep(1546, 1558)

    starter()
    sweep(lab(), read, heater_v=np.linspace(0, 5, count), progress=False)


class _Stopper:
    def __init__(self, steps):
        self._left = steps

    def stage(self, label, steps):
        pass

    def pause(self):
        pass

    def advance(self):
        self._left -= 1
        if not self._left:
            raise KeyboardInterrupt


def stopped_training(readings):
    starter()
    with suppress(KeyboardInterrupt):
        watched = Lab(sim_seed=SEED, watcher=_Stopper(readings))
        jobs.train(watched, method="paper", iterations=readings // 192, test_rows=3)


def many_runs(count):
    """Copies of one."""
    own_bench()
    first = meter_sweep(1000).path
    for number in range(1, count):
        shutil.copy(first, first.with_stem(f"{first.stem}-{number}"))
