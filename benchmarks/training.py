"""The training figures of docs/results.md: each method on both data sets, on the same twins."""

import os
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import yaml
from seeds import over_seeds, parser


def one(paper_test_rows, case):
    from lightloop.app import jobs
    from lightloop.lab import Lab, write_starter

    dataset, method, seed = case
    test_rows = paper_test_rows if method == "paper" else None
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(write_starter(folder), sim_seed=seed)
        found = jobs.train(lab, dataset, method=method, test_rows=test_rows, seed=seed).summary
    gap = 100 * (found["linear_accuracy"] - found["test_accuracy"])
    print(f"{dataset}, {method}, seed {seed}: {gap:.2f} points, {found['readings']} readings", file=sys.stderr)
    return found | {"gap": gap, "seconds": found["bench_seconds"] - found["test_seconds"]}


def lab_with(folder, seed, modes=4, layers=2, **twin):
    from lightloop.lab import Lab, write_starter

    path = write_starter(folder)
    config = yaml.safe_load(path.read_text(encoding="utf-8")) | {"simulation": {"frequency": twin}}
    bench = config["frequency"]
    for n in range(2, layers):
        config["instruments"][f"filter_{n}"] = config["instruments"]["filter_1"]
        bench["layers"].append(bench["layers"][1] | {"filter": f"filter_{n}", "awg_channel": 2 + n % 3})
    if modes > 4:
        bench["inputs_thz"] = [round(193.449 + 0.034 * n, 3) for n in range(modes)]
        bench["classes_thz"] = bench["inputs_thz"][modes // 2 - 2 :][:4]
    path.write_text(yaml.safe_dump(config))
    return Lab(path, sim_seed=seed)


def digits():
    """scikit-learn's handwritten 0 to 3 (Alpaydin and Kaynak, 1998), summed to 4 by 4 pixels."""
    from sklearn.datasets import load_digits

    images, labels = load_digits(n_class=4, return_X_y=True)
    pixels = images.reshape(-1, 4, 2, 4, 2).sum(axis=(2, 4)).reshape(-1, 16)
    return {f"pixel {n}": column for n, column in enumerate(pixels.T)} | {"label": labels}


def rest(seed):
    """Each figure by its label, with `max` if less is better. All are of the method `model`."""
    from lightloop.app import train_jobs as jobs

    found = {}

    def note(topic, run, **worst):
        for key, end in worst.items():
            unit, factor = ("", 1) if key == "readings" else (", %", 100)
            found[f"{topic}: `{key}`{unit}"] = (factor * run.summary[key], end)

    with tempfile.TemporaryDirectory() as folder:
        lab, how = lab_with(f"{folder}/paper", seed), {"method": "model", "seed": seed}
        first = jobs.train(lab, test_rows=300, baselines=True, **how)
        note("Iris, 300 rows", first, test_accuracy=min, torch_linear_accuracy=min, torch_deep_accuracy=min)
        note("32-hour log", jobs.stability(lab, seed=seed), repeat_noise=max, largest_change=max)
        note("Loaded again after it", jobs.retest(lab), test_accuracy=min)
        with lab.frequency() as bench:
            bench.awg.stop()
        note("Re-aligning after a new lock", jobs.realign(lab, seed=seed), readings=max)
        note("Re-aligned", jobs.retest(lab), test_accuracy=min)
        odd = jobs.train(lab_with(f"{folder}/odd", seed, second_harmonic_dbc=-4), test_rows=300, **how)
        figures = {"polished": min, "unpolished_batch_accuracy": min, "test_accuracy": min, "readings": max}
        note("Second harmonic at -4 dBc", odd, **figures)
        large = jobs.train(lab_with(f"{folder}/large", seed, 16, 4), digits(), **how)
        note("Four digits, 16 modes, 4 layers", large, test_accuracy=min, linear_accuracy=min, readings=max)
    return found


def row(dataset, method, runs):
    def both(key, form, worst=max):
        values = [run[key] for run in runs]
        return f"{statistics.median(values):{form}} / {worst(values):{form}}"

    figures = both("test_accuracy", ".1%", min), both("gap", ".2f"), both("readings", ",.0f"), both("seconds", ",.0f")
    return f"| {dataset} | `{method}` | {runs[0]['test_rows']:,} | {' | '.join(figures)} |"


def print_methods(pool, seeds, methods, paper_test_rows):
    pairs = list(product(("iris", "penguins"), methods))
    results = pool.map(partial(one, paper_test_rows), [(*pair, seed) for pair in pairs for seed in seeds])
    rows = [row(*pair, [next(results) for _ in seeds]) for pair in pairs]
    print("Simulated; median / worst. Readings and bench time are without the test.\n")
    print("| Data set | Method | Test rows | Accuracy | Gap to linear, points | Readings | Bench time, s |")
    print("|---|---|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--methods", nargs="+", default=("paper", "pso", "model"))
    options.add_argument("--paper-test-rows", type=int, default=600, help="3000 takes half as long again")
    options.add_argument("--rest", action="store_true", help="instead: drift, a misfit bench and a large circuit")
    given = options.parse_args()
    if given.rest:
        over_seeds(rest, given)
    else:
        os.environ["OMP_NUM_THREADS"] = "1"
        with ProcessPoolExecutor(given.jobs) as pool:
            print_methods(pool, range(given.seeds[0], given.seeds[1] + 1), given.methods, given.paper_test_rows)
