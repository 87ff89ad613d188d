"""lightloop beside QCoDeS, PyMeasure and PyVISA: interleaved, against one loopback server in another process."""

import argparse
import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from peers import blocks, sweeps
from peers.server import OHMS, noisy_samples, serving

from lightloop.app import jobs
from lightloop.lab import Lab, write_starter

PAPER_S, PAPER_READINGS = 5300, 4800
STALLED_POINTS = 20  # as installed, the peers would take 90 s for 2,000
TARGETS = {
    "sweep_vs_qcodes_tuned": 2,
    "sweep_vs_pymeasure_tuned": 1,
    "sweep_vs_defaults": 100,
    "block_vs_pyvisa_tuned": 2,
    "import_vs_qcodes": 2,
    "twin_vs_real_time": 200,
}
UNITS = {
    "sweep_point": ("A stored point, µs", 1e6),
    "block": ("A block, ms", 1e3),
    "import": ("Starting Python and importing, ms", 1e3),
    "twin": ("4,800 readings, s", 1),
}


def interleaved(contenders, repeats):
    """Each one's median seconds, after a round to warm up. One is `(work, check)`; what `work` gives is checked."""
    seconds, rng = {name: [] for name in contenders}, np.random.default_rng(0)
    for _ in range(repeats + 1):
        for name in rng.permutation(list(contenders)).tolist():  # so that none always follows one that idles
            work, check = contenders[name]
            gc.collect()
            began = time.perf_counter()
            found = work()
            seconds[name].append(time.perf_counter() - began)
            check(found)
            del found
    return {name: statistics.median(each[1:]) for name, each in seconds.items()}


def time_sweeps(address, folder, points, repeats):
    """Seconds for each point."""
    ways = {
        "lightloop": (partial(sweeps.with_lightloop, joined=True), points),
        "lightloop_two_calls": (partial(sweeps.with_lightloop, joined=False), points),
        "socket": (sweeps.with_socket, points),
    }
    for name, way in (("qcodes", sweeps.with_qcodes), ("pymeasure", sweeps.with_pymeasure)):
        ways[f"{name}_joined"] = partial(way, tuned=True, joined=True), points
        ways[f"{name}_tuned"] = partial(way, tuned=True, joined=False), points
        ways[f"{name}_default"] = partial(way, tuned=False, joined=False), STALLED_POINTS

    def check(volts, stored):
        np.testing.assert_allclose(stored(), volts / OHMS, rtol=1e-7)

    with ExitStack() as stack:
        contenders = {}
        for name, (way, count) in ways.items():
            volts = np.linspace(-5, 5, count)
            contenders[name] = partial(stack.enter_context(way(address, folder)), volts), partial(check, volts)
        return {name: seconds / ways[name][1] for name, seconds in interleaved(contenders, repeats).items()}


def time_blocks(address, samples, repeats):
    ways = {
        "lightloop": blocks.with_lightloop,
        "pyvisa_tuned": partial(blocks.with_pyvisa, tuned=True),
        "pyvisa_patched": partial(blocks.with_pyvisa, tuned=True, patched=True),
        "pyvisa_default": partial(blocks.with_pyvisa, tuned=False),
        "socket": blocks.with_socket,
    }
    check = partial(np.testing.assert_array_equal, noisy_samples(samples))
    with ExitStack() as stack:
        readers = {name: stack.enter_context(way(address)) for name, way in ways.items()}
        return interleaved({name: (partial(read, samples), check) for name, read in readers.items()}, repeats)


def time_imports(folder, repeats):
    """All run from bytecode, as after `pip install`. The round that warms up writes it."""
    lines = {
        "lightloop": "from lightloop.drivers import Infiniium",
        "lightloop_lab": "from lightloop.app import Lab, sweep",
        "qcodes": "from qcodes.instrument import VisaInstrument",
        "pymeasure": "from pymeasure.instruments import Instrument",
        "python": "pass",
    }
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    start, check = partial(subprocess.run, env=settings), subprocess.CompletedProcess.check_returncode
    starts = {name: (partial(start, [sys.executable, "-c", line]), check) for name, line in lines.items()}
    return interleaved(starts, repeats)


def time_twin(folder, repeats):
    """The whole run, with its checks and its journal, and the shortest test."""

    def check(run):
        assert sum(1 for _ in run.steps("reading")) == PAPER_READINGS

    work = partial(jobs.train, Lab(write_starter(folder / "twins")), "iris", method="paper", test_rows=3)
    return interleaved({"lightloop": (work, check)}, repeats) | {"paper": PAPER_S}


def measure(points, samples, repeats):
    with tempfile.TemporaryDirectory() as name, serving() as address:
        folder = Path(name)
        sweep = time_sweeps(address, folder, points, 3 * repeats)  # the noisiest
        block = time_blocks(address, samples, repeats)
        start = time_imports(folder, repeats)
        twin = time_twin(folder, min(repeats, 3))
    return {
        "sweep_vs_qcodes_tuned": sweep["qcodes_tuned"] / sweep["lightloop"],
        "sweep_vs_qcodes_joined": sweep["qcodes_joined"] / sweep["lightloop"],
        "two_calls_vs_qcodes_tuned": sweep["qcodes_tuned"] / sweep["lightloop_two_calls"],
        "sweep_vs_pymeasure_tuned": sweep["pymeasure_tuned"] / sweep["lightloop"],
        "sweep_vs_pymeasure_joined": sweep["pymeasure_joined"] / sweep["lightloop"],
        "two_calls_vs_pymeasure_tuned": sweep["pymeasure_tuned"] / sweep["lightloop_two_calls"],
        "sweep_vs_defaults": min(sweep["qcodes_default"], sweep["pymeasure_default"]) / sweep["lightloop_two_calls"],
        "block_vs_pyvisa_tuned": block["pyvisa_tuned"] / block["lightloop"],
        "block_vs_pyvisa_patched": block["pyvisa_patched"] / block["lightloop"],
        "import_vs_qcodes": start["qcodes"] / start["lightloop"],
        "twin_vs_real_time": twin["paper"] / twin["lightloop"],
        "seconds": {"sweep_point": sweep, "block": block, "import": start, "twin": twin},
    }


def print_tables(found):
    print("| Key | Times as fast | Target |\n|---|---|---|")
    for key, ratio in found.items():
        if key != "seconds":
            verdict = f"{TARGETS[key]}{', missed' * (ratio < TARGETS[key])}" if key in TARGETS else ""
            print(f"| `{key}` | {ratio:,.{0 if ratio > 100 else 2}f} | {verdict} |")
    for work, (heading, scale) in UNITS.items():
        each = found["seconds"][work]
        print(f"\n| {heading} | Median |\n|---|---|")
        print(*(f"| `{name}` | {scale * seconds:,.1f} |" for name, seconds in each.items()), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one object: each ratio, and the seconds behind it")
    parser.add_argument("--points", type=int, default=2000, help="of a sweep")
    parser.add_argument("--samples", type=int, default=10_000_000, help="of a block")
    parser.add_argument("--repeats", type=int, default=9)
    given = parser.parse_args()
    figures = measure(given.points, given.samples, given.repeats)
    print(json.dumps(figures)) if given.json else print_tables(figures)
