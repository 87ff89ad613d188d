"""The figures of docs/python.md and docs/seeing.md: a sweep's own cost for each point, and what watching adds."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import numpy as np
import psutil

from lightloop.app import Lab, sweep
from lightloop.lab import write_starter

# As the page does, and printing how long each answer took.
PAGE = """
import sys, time, urllib.request
while True:
    began = time.perf_counter()
    urllib.request.urlopen(sys.argv[1] + "state").read()
    print(time.perf_counter() - began, flush=True)
    time.sleep(1)
"""


def timed(lab, points):
    """The µs for each point in each tenth of a sweep that asks no instrument, and the MB in use after it."""
    marks = []

    def measure(bench, row, x):
        if x == 0:
            bench.after_step = lambda: None  # only twins have a state to save
            marks.append((time.perf_counter(), psutil.Process().memory_info().rss / 1e6))
        return x / 3

    run = sweep(lab, measure, row=range(10), x=np.linspace(0, 1, points // 10))
    seconds, megabytes = np.array(marks).T
    return run, 1e7 * np.diff(seconds) / points, megabytes


@contextmanager
def watched(lab, answers_s):
    command = [sys.executable, "-m", "lightloop.app", "watch", "--json", "--lab", lab.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            with subprocess.Popen([sys.executable, "-c", PAGE, url], stdout=subprocess.PIPE) as page:
                try:
                    page.stdout.readline()
                    yield
                finally:
                    page.terminate()
                answers_s += map(float, page.stdout)
        finally:
            server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--pairs", type=int, default=5, help="sweeps of a tenth as many points, alone and watched")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(write_starter(folder))
        run, micros, megabytes = timed(lab, options.points)
        print(f"µs a point, by tenths: {micros.round(1)}\nMB in use: {megabytes.round(1)}")
        began = time.perf_counter()
        run.dataset()
        print(f"Reloading: {time.perf_counter() - began:.1f} s")
        alone, seen, answers_s = [], [], []
        for _ in range(options.pairs):
            alone.append(timed(lab, options.points // 10)[1].mean())
            with watched(lab, answers_s):
                seen.append(timed(lab, options.points // 10)[1].mean())
        print(f"µs a point alone: {np.round(alone, 1)}; watched: {np.round(seen, 1)}")
        print(f"Medians: {statistics.median(alone):.1f} and {statistics.median(seen):.1f}")
        print(f"A refresh: {1e3 * statistics.median(answers_s):.0f} ms")


if __name__ == "__main__":
    main()
