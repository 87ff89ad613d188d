"""The acquisition figures of docs/results.md: error, packed against one at a time, the delays, and memory."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from seeds import over_seeds, parser

from lightloop.app import jobs
from lightloop.lab import Lab, write_starter
from lightloop.procedures.conv_stack import ConvLayer, ConvStack
from lightloop.procedures.radar_echoes import draw_scenes, simulate_echoes


def paper_stack(rng):
    """The paper's shape, with Gaussian kernels and no bias: harder than trained ones, since terms cancel."""
    return ConvStack([ConvLayer(rng.normal(size=(4, channels, 3)), stride=2) for channels in (2, 4)])


def one(seed):
    rng, found = np.random.default_rng(seed), {}
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(write_starter(folder), sim_seed=seed)
        jobs.calibrate_rings(lab, seed=seed)
        stack, echoes = paper_stack(rng), simulate_echoes(lab.radar_config, *draw_scenes(rng, 80))
        runs = {}
        for label, pack in (("packed", None), ("one at a time", 1)):
            runs[label] = summary = jobs.acquire(lab, stack, echoes, pack=pack).summary
            found[f"320 echoes, {label}: NRMSE, %"] = 100 * summary["nrmse"], max
            found[f"320 echoes, {label}: captures"] = summary["captures"], max
            found[f"320 echoes, {label}: bench time, s"] = summary["bench_seconds"], max
        for key, label in (("captures", "captures"), ("bench_seconds", "bench time")):
            found[f"One at a time over packed: {label}"] = runs["one at a time"][key] / runs["packed"][key], min
        summary = jobs.acquire(lab, stack, rng.normal(size=(100, 2, 64))).summary
        found["Gaussian inputs: NRMSE, %"] = 100 * summary["nrmse"], max
        shapes = [((6, 3, 5), 1, 2), ((8, 6, 7), 2, 3), ((2, 8, 3), 2, 0)]
        deep = ConvStack([ConvLayer(rng.normal(size=s), rng.normal(size=s[0]), *rest) for s, *rest in shapes])
        summary = jobs.acquire(lab, deep, rng.normal(size=(50, 3, 64))).summary
        found["The same, three layers of up to 8 channels and 7 taps: NRMSE, %"] = 100 * summary["nrmse"], max
        delays = jobs.calibrate_delays(lab).summary
        found["`calibrate delays`: largest true error, ps"] = np.abs(delays["true_late_ps"]).max(), max
        bends = jobs.calibrate_modulators(lab).summary
        for when in ("before", "after"):
            found[f"`calibrate modulators`: largest RMS bend {when}, %"] = 100 * np.max(bends[f"bend_{when}"]), max
    return found


def many():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        jobs.calibrate_rings(lab := Lab(write_starter(folder)))
        began = time.perf_counter()
        summary = jobs.acquire(lab, paper_stack(rng), rng.random((10_000, 2, 47))).summary
    return (
        f"10,000 inputs: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB at most, "
        f"{time.perf_counter() - began:.0f} s of computer time, {summary['captures']} captures, "
        f"{summary['bench_seconds']:.0f} s of bench time, NRMSE {summary['nrmse']:.2%}"
    )


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(pool.submit(many).result(), end="\n\n")
    over_seeds(one, parser(__doc__).parse_args())
