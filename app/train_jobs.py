"""The frequency bench's commands, as functions."""

from collections.abc import Callable

import numpy as np

from ..lab import Lab, StoredRun
from ..procedures.datasets import TEST_PER_CLASS, load_dataset
from ..procedures.train import check_task, train_by_paper
from .arguments import require, require_choice

_HARDWARE_TEST_PER_CLASS = 100


def train(
    lab: Lab,
    dataset: str = "iris",
    *,
    method: str = "paper",
    iterations: int = 25,
    test_rows: int | None = None,
    seed: int = 0,
) -> StoredRun:
    """Train the frequency circuit in situ. The test has 3,000 rows on twins and 300 on hardware."""
    require_choice("the method", method, "paper")
    require("iterations", iterations, 1, 10_000)
    require("the seed", seed, 0, 2**63)
    data = load_dataset(dataset, np.random.default_rng([seed, 1]))
    with lab.frequency() as bench:
        if test_rows is None:
            test_rows = len(data.classes) * (TEST_PER_CLASS if bench.simulated else _HARDWARE_TEST_PER_CLASS)
        check_task(bench.config, data, test_rows)
        inputs = {"dataset": dataset, "method": method, "iterations": iterations, "test_rows": test_rows}
        with lab.record(bench, "train", seed, **inputs) as run:
            run.finish(train_by_paper(run, bench, data, iterations, test_rows))
    return StoredRun(run.path)


TRAIN_JOBS: dict[str, Callable[..., StoredRun]] = {"train": train}
