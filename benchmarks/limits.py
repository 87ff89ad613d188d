"""Each kind of input file at its size limit and past it, read in a process that may have 1 GB. Needs Linux."""

import json
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from lightloop.app.tables import MAX_VALUES, read_inputs
from lightloop.drivers import InputError
from lightloop.drivers.tables import MAX_CELLS, MAX_LINES, MAX_TABLE_BYTES
from lightloop.lab.config_file import load_config
from lightloop.procedures.conv_stack import MAX_FILE_BYTES, ConvStack

CAP_BYTES = 10**9
READERS = {".csv": read_inputs, ".npy": read_inputs, ".json": ConvStack.load, ".yaml": load_config}


def model(size):
    weight = [[[0.5] * 3] * 100] * (size // 1703)  # the bytes that one output takes
    return json.dumps({"version": 1, "layers": [{"weight": weight}]})


def files():
    """A label, a suffix, the contents, and whether they are to be accepted."""
    yield "Table, most bytes and cells", ".csv", "0.12,0.34,0.56,0.78\n" * (MAX_CELLS // 4), True
    yield "Table, most lines", ".csv", "0.1234,0.567\n" * (MAX_LINES - 1), True
    yield "Table, too many bytes", ".csv", "0.123456789\n" * (MAX_TABLE_BYTES // 10), False
    yield "Table, too many lines", ".csv", "0\n" * (MAX_TABLE_BYTES // 2), False
    yield "Table, too many cells", ".csv", "0," * (MAX_TABLE_BYTES // 2 - 1) + "0", False
    yield "Array, most values", ".npy", np.zeros((10, 1, MAX_VALUES // 10)), True
    yield "Array, too many values", ".npy", np.zeros((11, 1, MAX_VALUES // 10)), False
    yield "Model, most bytes", ".json", model(MAX_FILE_BYTES), True
    yield "Model, too many bytes", ".json", model(2 * MAX_FILE_BYTES), False
    aliases = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    yield "lab.yaml, alias bomb", ".yaml", "a0: &a0 x\n" + "".join(aliases), False
    yield "lab.yaml, deep nesting", ".yaml", "a: " + "[" * 100_000, False


def read(path):
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    began, refusal = time.perf_counter(), ""
    try:
        READERS[path.suffix](path)
    except InputError as error:
        refusal = str(error).replace(str(path), "it")
    peak_kb = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]  # ru_maxrss has the parent's
    return refusal, time.perf_counter() - began, int(peak_kb) / 1000


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # each thread reserves address space
    print("| File | Seconds | Peak, MB | |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for label, suffix, contents, accepted in files():
            path = Path(folder) / f"input{suffix}"
            np.save(path, contents) if suffix == ".npy" else path.write_text(contents)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                refusal, seconds, peak_mb = pool.submit(read, path).result()
            print(f"| {label} | {seconds:.2f} | {peak_mb:.0f} | {'Refused' if refusal else 'Read'} |", flush=True)
            if accepted == bool(refusal):
                sys.exit(f"That is not what the stated limits say. {refusal}")
