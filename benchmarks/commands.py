"""Times every command and its Python function on twins, at the usual size and a large one. Needs Linux."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from wide.cases import CASES
from wide.shares import sampled

_REPEAT_BELOW_S = 2.0
HEADINGS = ["Job", "Size", "Command, s", "Function, s", "Twins, s", "Fits, s", "Peak, MB", "Bench, s", "Software, %"]


def apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def prepare(index, size, folder):
    os.chdir(folder)
    CASES[index].prepare(size)


def call(index, size, folder):
    """The seconds of each owner, the peak MB, and the bench time if there is any."""
    os.chdir(folder)
    argument = CASES[index].argument(size)
    with sampled() as seconds:
        found = CASES[index].call(argument)
    peak_kb = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    bench_s = found.facts["bench_seconds"] if hasattr(found, "facts") else found if isinstance(found, float) else None
    return seconds, int(peak_kb) / 1000, bench_s


def command_s(words, fresh):
    """From the start of Python to its end. A quick one gives the median of three."""
    found = []
    while not found or (found[0] < _REPEAT_BELOW_S and len(found) < 3):
        folder, began = fresh(), time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "lightloop.app", *words], cwd=folder, capture_output=True)
        found.append(time.perf_counter() - began)
        if done.returncode:
            sys.exit(done.stderr.decode())
    return sorted(found)[len(found) // 2]


def row(index, size, scratch):
    case = CASES[index]
    prepared_for = size if case.prepared_for is None else case.prepared_for
    if not (ready := scratch / f"{case.prepare.__name__}-{prepared_for}").exists():
        ready.mkdir()
        apart(prepare, index, prepared_for, ready)

    def fresh():
        shutil.rmtree(scratch / "work", ignore_errors=True)
        return shutil.copytree(ready, scratch / "work")

    cells = [f"`{case.name}`" if case.command else case.name, f"{size:,} {case.unit}" if size else ""]
    cells.append(f"{command_s(case.command.format(n=size).split(), fresh):.2f}" if case.command else "")
    if case.call:
        seconds, peak_mb, bench_s = apart(call, index, size, fresh())
        times = seconds.total() - seconds["imports"], seconds["twins"], seconds["fits"]
        cells += [*(f"{each:.2f}" if each >= 0.005 else "" for each in times), f"{peak_mb:.0f}"]
        cells += [f"{bench_s:,.1f}", f"{100 * seconds['software'] / bench_s:.2f}"] if bench_s else []
    return cells + [""] * (len(HEADINGS) - len(cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the jobs whose names this matches")
    parser.add_argument("--usual", action="store_true", help="only the usual size")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        # From bytecode, as after `pip install`.
        os.environ |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{name}/bytecode", "OMP_NUM_THREADS": "1"}
        os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
        subprocess.run([sys.executable, "-c", "import wide.cases, lightloop.app.report, torch, sklearn.datasets"])
        print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
        for index, case in enumerate(CASES):
            for size in case.sizes[: 1 if given.usual else None] if re.search(given.pattern, case.name) else ():
                print(f"| {' | '.join(row(index, size, Path(name)))} |", flush=True)
