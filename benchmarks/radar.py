"""The radar figures of docs/results.md: each recipe on 1,000 fresh scenes, on twins that nothing was tuned on."""

import argparse
import os
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor

RECIPES = {"Paper's recipe": ("paper", 2), "Robust": ("robust", 2), "Robust, three layers": ("robust", 3)}
ON_THE_TWIN = {
    "Pretraining, on simulated echoes": "accuracy_pretraining",
    "Fresh scenes, before transfer": "test_accuracy_before",
    "Fresh scenes, after transfer": "test_accuracy_after",
}
COMPARED = {
    "With the extractor": "accuracy_extractor",
    "No extractor, at the full rate": "accuracy_no_extractor",
    "One channel": "accuracy_one_channel",
    "Down-sampled, with an extractor": "accuracy_down_sampled",
    "Down-sampled, no extractor": "accuracy_down_sampled_no_extractor",
    "The extractor's data rate, no extractor": "accuracy_same_data_no_extractor",
    "Averaged, then down-sampled, no extractor": "accuracy_averaged_no_extractor",
}


def one(task):
    from lightloop.app import jobs, radar_jobs
    from lightloop.lab import Lab, write_starter

    seed, (method, layers), test_scenes = task
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(write_starter(folder), sim_seed=seed)
        if not test_scenes:
            return radar_jobs.compare(lab, method=method, layers=layers, seed=seed).summary
        jobs.calibrate_rings(lab, seed=seed)
        return radar_jobs.run_radar(lab, method=method, layers=layers, test_scenes=test_scenes, seed=seed).summary


def table(title, rows, seeds, summaries):
    """`summaries` go recipe by recipe, and within each seed by seed."""
    print(f"| {title}: median (worst) of seeds {', '.join(map(str, seeds))} | {' | '.join(RECIPES)} |")
    print("|---" * (1 + len(RECIPES)) + "|")
    for label, key in rows.items():
        values = [100 * summary[key] for summary in summaries]
        columns = (values[first : first + len(seeds)] for first in range(0, len(values), len(seeds)))
        print(f"| {label} | {' | '.join(f'{statistics.median(each):.1f} % ({min(each):.1f} %)' for each in columns)} |")
    print(flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(1000, 1010)))
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes, of one core each")
    parser.add_argument("--test-scenes", type=int, default=1000)
    parser.add_argument("--compared", type=int, default=3, help="seeds for the comparisons, which use no twin")
    given = parser.parse_args()
    if given.test_scenes < 1 or given.jobs < 1 or given.compared < 0:
        parser.error("--test-scenes and --jobs must be 1 or more, and --compared 0 or more")
    os.environ["OMP_NUM_THREADS"] = "1"
    parts = [("Simulated, on twins", ON_THE_TWIN, given.seeds, given.test_scenes)]
    parts += [("Simulated echoes alone", COMPARED, given.seeds[: given.compared], 0)] * bool(given.compared)
    with ProcessPoolExecutor(given.jobs) as pool:
        started = [
            pool.map(one, [(seed, recipe, scenes) for recipe in RECIPES.values() for seed in seeds])
            for _, _, seeds, scenes in parts
        ]
        for (title, rows, seeds, _), summaries in zip(parts, started, strict=True):
            table(title, rows, seeds, list(summaries))
