"""Runs a benchmark on each twin seed, and prints the median and the worst."""

import argparse
import os
import statistics
from concurrent.futures import ProcessPoolExecutor


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--seeds", type=int, nargs=2, default=(1000, 1009), metavar=("FIRST", "LAST"))
    options.add_argument("--jobs", type=int, default=2)
    return options


def over_seeds(one, given):
    """`one(seed)` gives each figure by its label, with `max` if less is better and `min` otherwise."""
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(given.jobs) as pool:
        results = list(pool.map(one, range(given.seeds[0], given.seeds[1] + 1)))
    print("| Figure (simulated) | Median | Worst |\n|---|---|---|")
    for label, (_, worst) in results[0].items():
        values = [result[label][0] for result in results]
        print(f"| {label} | {_number(statistics.median(values))} | {_number(worst(values))} |")
    return results


def _number(value):
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.2f}"
