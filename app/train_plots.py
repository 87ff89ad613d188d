"""The figures of in-situ training."""

from collections.abc import Callable

import numpy as np

from ..lab import StoredRun
from .plot_parts import Plots, confusion, grid


def _training(run: StoredRun) -> Plots:
    accuracy = 100 * (1 - run.arrays["batch_error"])
    iterations = np.arange(1, len(accuracy) + 1)
    figure, axes = grid(1, 2, 3.6, width_ratios=(3, 2))
    curve, matrix = axes[0]
    curve.plot(iterations, accuracy.max(axis=1), "o-", markersize=3, label="best particle")
    curve.plot(iterations, accuracy.mean(axis=1), "o-", markersize=3, label="mean of the swarm")
    curve.axhline(100 * run.summary["linear_accuracy"], color="0.4", linestyle=":", label="linear classifier")
    curve.set(xlabel="Iteration", ylabel="Batch accuracy (%)", ylim=(0, 103))
    curve.legend(frameon=False, loc="lower right")
    confusion(matrix, run.arrays["confusion"], run.arrays["class"], "Test rows")
    yield "The training curve, and the confusion matrix of the trained circuit.", figure


TRAIN_PLOTS: dict[str, Callable[[StoredRun], Plots]] = {"train": _training}
