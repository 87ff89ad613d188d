"""A sweep of a million points against the loopback meter: its time and memory as it goes, and what watching adds."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from peers.server import serving
from peers.sweeps import in_one_call, lab_of

from lightloop.app import sweep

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
    """The µs for each point in each tenth of a sweep, and the MB in use after it."""
    marks = []

    def mark():
        marks.append((time.perf_counter(), psutil.Process().memory_info().rss / 1e6))

    def measure(bench, tenth, bias_v):
        if bias_v == 0:
            mark()
        return in_one_call(bench, bias_v)

    sweep(lab, measure, tenth=range(10), bias_v=np.linspace(0, 1, points // 10))
    mark()
    seconds, megabytes = np.array(marks).T
    return 1e7 * np.diff(seconds) / points, megabytes[1:]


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
    with tempfile.TemporaryDirectory() as folder, serving() as address:
        lab = lab_of(address, Path(folder))
        print(f"| Tenth of {options.points:,} points | {' | '.join(map(str, range(1, 11)))} |\n{'|---' * 11}|")
        for label, values in zip(("µs a point", "MB in use"), timed(lab, options.points), strict=True):
            print(f"| {label} | {' | '.join(f'{value:.0f}' for value in values)} |")
        alone, seen, answers_s = [], [], []
        for _ in range(options.pairs):
            alone.append(timed(lab, options.points // 10)[0].mean())
            with watched(lab, answers_s):
                seen.append(timed(lab, options.points // 10)[0].mean())
        print(
            f"\nIn {options.pairs} pairs of shorter sweeps, the median point took {statistics.median(alone):.0f} µs "
            f"alone and {statistics.median(seen):.0f} µs under `lightloop watch`. "
            f"A refresh of the page took {1e3 * statistics.median(answers_s):.0f} ms."
        )


if __name__ == "__main__":
    main()
