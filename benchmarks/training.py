"""The training figures of docs/results.md: each method on both data sets, on the same twins."""

import argparse
import os
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product


def one(swarm_test_rows, case):
    from lightloop.app import jobs
    from lightloop.lab import Lab, write_starter

    dataset, method, seed = case
    test_rows = None if method == "model" else swarm_test_rows
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(write_starter(folder), sim_seed=seed)
        found = jobs.train(lab, dataset, method=method, test_rows=test_rows, seed=seed).summary
    gap = 100 * (found["linear_accuracy"] - found["test_accuracy"])
    print(f"{dataset}, {method}, seed {seed}: {gap:.2f} points, {found['readings']} readings", file=sys.stderr)
    return found | {"gap": gap, "seconds": found["bench_seconds"] - found["test_seconds"]}


def row(dataset, method, runs):
    def both(key, form, worst=max):
        values = [run[key] for run in runs]
        return f"{statistics.median(values):{form}} / {worst(values):{form}}"

    figures = both("test_accuracy", ".1%", min), both("gap", ".2f"), both("readings", ",.0f"), both("seconds", ",.0f")
    return f"| {dataset} | `{method}` | {runs[0]['test_rows']:,} | {' | '.join(figures)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1009), metavar=("FIRST", "LAST"))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--methods", nargs="+", default=("paper", "pso", "model"))
    parser.add_argument("--swarm-test-rows", type=int, default=600, help="3000 takes half as long again")
    given = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    seeds, pairs = range(given.seeds[0], given.seeds[1] + 1), list(product(("iris", "penguins"), given.methods))
    with ProcessPoolExecutor(given.jobs) as pool:
        results = pool.map(partial(one, given.swarm_test_rows), [(*pair, seed) for pair in pairs for seed in seeds])
        rows = [row(*pair, [next(results) for _ in seeds]) for pair in pairs]
    print("Simulated; median / worst. Readings and bench time are without the test.\n")
    print("| Data set | Method | Test rows | Accuracy | Gap to linear, points | Readings | Bench time, s |")
    print("|---|---|---|---|---|---|---|", *rows, sep="\n")
