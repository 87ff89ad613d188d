"""The figures of docs/results.md: the demo on ten twins that nothing was tuned on."""

import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from lightloop.app.wording import figure

SEEDS = range(1000, 1010)
# A label, the part of the demo's result, its key, and which end is the worst.
ROWS = [
    ("Calibration: settings", "calibration", "settings", max),
    ("Calibration: bench time", "calibration", "bench_seconds", max),
    ("Weights: true accuracy, bits", "rings", "true_accuracy_bits", min),
    ("Weights: accuracy read on the OSA, bits", "rings", "accuracy_bits", min),
    ("Acquire: NRMSE of the final feature maps", "acquire", "nrmse", max),
    ("Radar: pretraining", "radar", "accuracy_pretraining", min),
    ("Radar: before transfer", "radar", "accuracy_before", min),
    ("Radar: after transfer", "radar", "accuracy_after", min),
    ("Radar: captures", "radar", "captures", max),
    ("Radar: bench time", "radar", "bench_seconds", max),
    ("Iris: in situ", "training", "test_accuracy", min),
    ("Iris: linear classifier", "training", "linear_accuracy", min),
    ("Iris: gap between those two", "training", "accuracy_gap", max),
    ("Iris: readings", "training", "readings", max),
    ("Iris: bench time without the test", "training", "training_seconds", max),
    ("The demo: computer time", "demo", "seconds", max),
]


def one(seed):
    from lightloop.app.demo import run_demo

    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        result = run_demo(folder, seed=seed, sim_seed=seed)
    training = result["training"]
    training["accuracy_gap"] = training["linear_accuracy"] - training["test_accuracy"]
    training["training_seconds"] = training["bench_seconds"] - training["test_seconds"]
    return result | {"demo": {"seconds": time.perf_counter() - began}}


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # one core for each demo
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(one, SEEDS))
    print("| Figure (simulated) | Median | Worst |\n|---|---|---|")
    for label, part, key, worst in ROWS:
        values = [result[part][key] for result in results]
        median = type(values[0])(statistics.median(values))
        print(f"| {label} | {figure(key, median)} | {figure(key, worst(values))} |")
