"""The ring figures of docs/results.md: both methods on the same chips, scored on the twins' true weights."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from chips import write_lab
from seeds import over_seeds, parser

from lightloop.app import jobs
from lightloop.calibration import score_weights
from lightloop.lab import Lab

VECTORS = 200


def open_loop(lab, seed):
    """Random vectors one after another, with no reading. Gives the bits, and the milliseconds for one inversion."""
    with lab.radar() as bench:
        rings, began_s = jobs.ring_calibration(lab, bench).map, bench.clock.now()
        weights, took_s, true = np.random.default_rng([seed, 5]).random((VECTORS, *rings.shape)), [], []
        for vector in weights:
            began = time.perf_counter()
            volts = rings.to_volts(vector)
            took_s.append(time.perf_counter() - began)
            bench.heat(volts)
            true.append(bench.twin.true_weights([bench.clock.now()])[0])
        assert bench.clock.now() - began_s < 60
    return score_weights(rings.commanded(weights), np.array(true), rings.zero, rings.span).bits, 1e3 * np.median(took_s)


def wait(lab, hours):
    with lab.radar() as bench:
        bench.clock.sleep(3600 * hours)


def one(large, seed):
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for method in ("curves", "model"):
            lab, began = Lab(write_lab(Path(folder) / method, large), sim_seed=seed), time.perf_counter()
            made = jobs.calibrate_rings(lab, method=method, seed=seed).summary
            found[f"`{method}`: settings"] = made["settings"], max
            found[f"`{method}`: bench time, s"] = made["bench_seconds"], max
            found[f"`{method}`: computer time with the twins', s"] = time.perf_counter() - began, max
            bits, took_ms = open_loop(lab, seed)
            found[f"`{method}`: weights to voltages, ms"] = took_ms, max
            found[f"`{method}`: open loop, bits"] = bits, min
        found["The calibration's own estimate of that, bits"] = made["accuracy_bits"], min
        for label in ("Trimmed", "8 hours later, trimmed"):
            if label != "Trimmed":
                wait(lab, 8)
                found["8 hours later, open loop, bits"] = open_loop(lab, seed)[0], min
            trimmed = jobs.verify_weights(lab, vectors=VECTORS, trim=True, seed=seed).summary
            found[f"{label}, bits"] = trimmed["true_accuracy_bits"], min
            found[f"{label}: most settings of one trim"] = trimmed["trim_settings"], max
        found["The floor, bits"] = trimmed["true_floor_bits"], min
        found["The floor less the later trim, bits"] = trimmed["true_floor_bits"] - trimmed["true_accuracy_bits"], max
        for through in ("osa",) if large else ("osa", "scope"):  # the large chip's taps have no layout here
            settings = jobs.calibrate_drift(lab, through=through).summary["settings"]
            found[f"Drift correction through the {through}: settings"] = settings, max
            found[f"Open loop after that {through} correction, bits"] = open_loop(lab, seed)[0], min
            wait(lab, 8)
    return found


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--large", action="store_true", help="8 banks of 8 rings")
    given = options.parse_args()
    results = over_seeds(partial(one, given.large), given)
    print("\nEach chip's floor:", ", ".join(f"{result['The floor, bits'][0]:.2f}" for result in results))
