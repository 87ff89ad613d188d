"""The figures of the frequency bench's runs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..lab import StoredRun
from ..procedures.datasets import CREDITS
from .plot_parts import Plots, confusion, grid

_BASELINES = {
    "linear_accuracy": ("linear classifier", ":"),
    "torch_linear_accuracy": ("linear network", "--"),
    "torch_deep_accuracy": ("deep network", "-."),
}
_LONGEST_NAME = 14


def _training(run: StoredRun) -> Plots:
    data, inputs = run.arrays, run.inputs
    credit = "" if "table" in inputs else " " + CREDITS[inputs["dataset"].lower()]
    figure, axes = grid(1, 2, 3.6, width_ratios=(3, 2))
    left, matrix = axes[0]
    _confusion(matrix, run, "confusion", "Test rows")
    if "batch_error" in data:
        _curve(left, run)
        restarts = " The swarms that scout begin afresh, on the classes' means." * (inputs["method"] != "paper")
        yield f"The training curve, and the confusion matrix of the trained circuit.{restarts}{credit}", figure
    else:
        _agreement(left, run)
        yield f"The bench against its fit, and the confusion matrix of the trained circuit.{credit}", figure
    if "batch_error" in data and "survey_mw" in data:
        figure, axes = grid(1, 1, 3.6)
        _agreement(axes[0, 0], run)
        yield "The equations do not describe this bench, so a swarm took over.", figure
    if "repeat_accuracy" in data or "torch_deep_accuracy" in run.summary:
        accuracy = 100 * data.get("repeat_accuracy", np.array([run.summary["test_accuracy"]]))
        figure, axes = grid(1, 1, 3)
        axis = axes[0, 0]
        axis.plot(np.arange(1, accuracy.size + 1), accuracy, "o", label="circuit")
        _baselines(axis, run, *_BASELINES)
        axis.set(xlabel="Repeat", ylabel="Test accuracy (%)", xlim=(0.5, accuracy.size + 0.5))
        axis.locator_params("x", integer=True, min_n_ticks=1)
        figure.legend(loc="outside right center", frameon=False)
        yield "Each repeat's accuracy beside the digital classifiers', on the same test rows.", figure


def _curve(axis: Any, run: StoredRun) -> None:
    accuracy = 100 * (1 - run.arrays["batch_error"])
    iterations = np.arange(1, len(accuracy) + 1)
    axis.plot(iterations, accuracy.max(axis=1), "o-", markersize=3, label="best particle")
    axis.plot(iterations, accuracy.mean(axis=1), "o-", markersize=3, label="mean of the swarm")
    _baselines(axis, run, "linear_accuracy")
    axis.set(xlabel="Iteration", ylabel="Batch accuracy (%)", ylim=(0, 103))
    axis.legend(frameon=False, loc="lower right")


def _baselines(axis: Any, run: StoredRun, *keys: str) -> None:
    for key in filter(run.summary.__contains__, keys):
        label, style = _BASELINES[key]
        axis.axhline(100 * run.summary[key], color="0.4", linestyle=style, linewidth=1, label=label)


def _agreement(axis: Any, run: StoredRun) -> None:
    for name, label in (("survey", "fitted, at random settings"), ("proof", "foretold, at the trained weights")):
        fitted_mw, measured_mw = run.arrays[f"{name}_fitted_mw"], run.arrays[f"{name}_mw"]
        axis.plot(1e3 * fitted_mw.ravel(), 1e3 * measured_mw.ravel(), "o", markersize=2.5, label=label)
    axis.axline((0, 0), slope=1, color="0.4", linewidth=1)
    axis.set(xlabel="A mode's power by the fit (µW)", ylabel="Measured (µW)")
    axis.legend(frameon=False, loc="upper left")


def _names(run: StoredRun) -> list[str]:
    """Shortened, and with `$` escaped so that a user's words are never read as mathematics."""
    names = (name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in run.arrays["class"])
    return [name.replace("$", r"\$") for name in names]


def _confusion(axis: Any, run: StoredRun, key: str, title: str) -> None:
    confusion(axis, run.arrays[key], np.array(names := _names(run)), title)
    if sum(map(len, names)) > 30:
        axis.tick_params("x", labelrotation=90)


def _classified(run: StoredRun) -> Plots:
    names, known = _names(run), "confusion" in run.arrays
    figure, axes = grid(1, 1 + known, 3.6)
    axes[0, 0].barh(range(len(names)), np.bincount(run.arrays["class_mw"].argmax(axis=1), minlength=len(names)))
    axes[0, 0].set_yticks(range(len(names)), names)
    axes[0, 0].set(xlabel="Rows", ylim=(len(names) - 0.5, -0.5))
    axes[0, 0].locator_params("x", integer=True)
    if known:
        _confusion(axes[0, 1], run, "confusion", "Labelled rows")
    yield "How many rows went to each class.", figure


def _persistence(run: StoredRun) -> Plots:
    figure, axes = grid(1, 2, 3.6)
    _confusion(axes[0, 0], run, "first_confusion", "After training")
    _confusion(axes[0, 1], run, "confusion", "Loaded again")
    yield "The test after training, and again with the stored weights.", figure


def _realignment(run: StoredRun) -> Plots:
    figure, axes = grid(1, 1, 3)
    axis = axes[0, 0]
    for layer, moved_rad in enumerate(run.arrays["moved_rad"]):
        axis.plot(moved_rad, "o-", linewidth=0.7, label=f"layer {layer}")
    axis.set(xlabel="Input mode", ylabel="Change of path phase (rad)")
    axis.locator_params("x", integer=True)
    figure.legend(loc="outside right center", frameon=False)
    yield "How far each path phase had moved, which is what was taken off its weight.", figure


def _stability(run: StoredRun) -> Plots:
    data = run.arrays
    figure, axes = grid(1, 1, 3.6)
    for mode in data["mode_thz"].argsort():
        label = f"{data['mode_thz'][mode]:.3f} THz"
        axes[0, 0].plot(data["hour"], 1e3 * data["powers_mw"][:, mode], linewidth=0.7, label=label)
    axes[0, 0].set(xlabel="Bench time (h)", ylabel="Power (µW)", ylim=(0, None))
    figure.legend(loc="outside right center", frameon=False, ncols=1 + data["mode_thz"].size // 14)
    yield "Each mode's power, with one random setting left in the filters.", figure


def _sidebands(run: StoredRun) -> Plots:
    data, drives_vpp = run.arrays, run.summary["drives_vpp"]
    figure, axes = grid(1, len(drives_vpp), 3.4, sharey=True)
    for layer, axis in enumerate(axes[0]):
        for index, order in enumerate(data["order"]):
            label = f"sideband {order:+d}" if order else "carrier"
            axis.plot(data["drive_vpp"], 1e3 * data["powers_mw"][layer, index], f"C{index}o", markersize=3, label=label)
            axis.plot(data["drive_vpp"], 1e3 * data["fitted_mw"][layer, index], f"C{index}", linewidth=1)
        axis.axvline(drives_vpp[layer], color="0.4", linestyle=":")
        axis.set(title=f"Layer {layer}: {drives_vpp[layer]:.3f} Vpp", xlabel="Drive (Vpp)")
    axes[0, 0].set_ylabel("Power (µW)")
    axes[0, -1].legend(frameon=False)
    yield "Carrier and first sidebands against the drive, their fits, and the drive that was chosen.", figure


TRAIN_PLOTS: dict[str, Callable[[StoredRun], Plots]] = {
    "train": _training,
    "classify": _classified,
    "retest": _persistence,
    "realign": _realignment,
    "stability": _stability,
    "equalise modulators": _sidebands,
}
