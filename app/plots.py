"""The figures of each procedure, drawn from its stored run."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..lab import StoredRun
from ..physics.units import Array

Plots = Iterator[tuple[str, Figure]]  # each with its caption
_MOST_CHANNELS = 4


def _grid(rows: int, columns: int, height: float, **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(10, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def _by_bank(banks: int, height: float) -> tuple[Figure, Any]:
    rows = -(-banks // 4)
    figure, axes = _grid(rows, min(banks, 4), height * rows, sharey=True)
    return figure, axes.ravel()[:banks]


def _calibration(run: StoredRun) -> Plots:
    data = run.arrays
    banks = len(data["volts"])
    figure, axes = _grid(banks, 1, 1.6 * banks + 0.6, sharex=True)
    for bank, axis in enumerate(axes[:, 0]):
        for key, label, colour in (
            ("unheated_mw", "own heaters off", "0.6"),
            ("placed_mw", "at offset voltages", "C0"),
        ):
            axis.plot(data["wavelength_nm"], data[key][bank] * 1e3, colour, linewidth=1, label=label)
        for index, channel_nm in enumerate(data["channel_nm"]):
            axis.axvline(channel_nm, color="C3", linestyle=":", linewidth=1, label=None if index else "channels")
        axis.set(ylabel=f"Bank {bank}\n(µW in 10 pm)", xlim=(data["channel_nm"][0] - 4, data["channel_nm"][-1] + 4))
    axes[-1, 0].set_xlabel("Wavelength (nm)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    yield "Ring spectra in broadband light, before and after the rings are brought to their channels.", figure

    figure, axes = _by_bank(banks, 3.2)
    for bank, axis in enumerate(axes):
        for ring, channel_nm in enumerate(data["channel_nm"]):
            axis.plot(
                data["volts"][bank, ring], data["transmission"][bank, ring], linewidth=1.2, label=f"{channel_nm:g} nm"
            )
        axis.set(title=f"Bank {bank}", xlabel="Heater voltage (V)")
    axes[0].set_ylabel("Transmission / weakest peak")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=8, frameon=False)
    yield "Transmission-voltage curves. Weights lie on the falling side of each.", figure


def _verification(run: StoredRun) -> Plots:
    data, bits = run.arrays, run.summary["bank_bits"]
    figure, axes = _by_bank(len(bits), 3.5)
    for bank, axis in enumerate(axes):
        for ring in range(data["commanded"].shape[2]):
            axis.plot(
                data["commanded"][:, bank, ring],
                data["measured"][:, bank, ring],
                ".",
                markersize=2.5,
                label=f"ring {ring}",
            )
        axis.plot([0, 1], [0, 1], "k", linewidth=0.8)
        axis.set(title=f"Bank {bank}: {bits[bank]:.2f} bits", xlabel="Commanded weight")
    axes[0].set_ylabel("Measured weight")
    axes[0].legend(frameon=False, markerscale=3)
    yield "Commanded against measured weights, with all rings set at once.", figure


def _feature_maps(run: StoredRun) -> Plots:
    data = run.arrays
    layers = [int(key.removeprefix("digital_")) for key in data if key.startswith("digital_")]
    shown = len(data["measured_0"]) // 4
    columns = min(max(data[f"digital_{layer}"].shape[1] for layer in layers), _MOST_CHANNELS)
    figure, axes = _grid(len(layers), columns, 2.1 * len(layers) + 0.5, sharey="row")
    for layer, row in zip(layers, axes, strict=True):
        digital, measured = (data[f"digital_{layer}"][shown, :, :200], data[f"measured_{layer}"][shown, :, :200])
        for channel, axis in enumerate(row):
            axis.set_visible(channel < len(digital))
            if channel < len(digital):
                axis.plot(digital[channel], "0.4", linewidth=1, label="digital")
                axis.plot(measured[channel], "C1o", markersize=3, label="chip")
                axis.set(title=f"Layer {layer}, channel {channel}", xlabel="Sample")
                axis.locator_params("x", integer=True, nbins=5)
        row[0].set_ylabel("Output before ReLU")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    yield f"Feature maps of input {shown}, from the chip and from the digital network.", figure


def _confusion(axis: Any, counts: Array, names: Array, title: str) -> None:
    axis.imshow(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        axis.text(column, row, count, ha="center", va="center", color="w" if count > counts.max() / 2 else "k")
    axis.set_xticks(range(len(names)), names)
    axis.set_yticks(range(len(names)), names)
    axis.set(title=f"{title}: {100 * counts.trace() / counts.sum():.1f} %", xlabel="Predicted", ylabel="True")


def _radar(run: StoredRun) -> Plots:
    yield from _feature_maps(run)
    figure, axes = _grid(1, 2, 3.5)
    for axis, when in zip(axes[0], ("before", "after"), strict=True):
        _confusion(axis, run.arrays[f"confusion_{when}"], run.arrays["target"], f"{when.title()} transfer")
    yield "Confusion matrices of the validation scenes.", figure


def _training(run: StoredRun) -> Plots:
    accuracy = 100 * (1 - run.arrays["batch_error"])
    iterations = np.arange(1, len(accuracy) + 1)
    figure, axes = _grid(1, 2, 3.6, width_ratios=(3, 2))
    curve, matrix = axes[0]
    curve.plot(iterations, accuracy.max(axis=1), "o-", markersize=3, label="best particle")
    curve.plot(iterations, accuracy.mean(axis=1), "o-", markersize=3, label="mean of the swarm")
    curve.axhline(100 * run.summary["linear_accuracy"], color="0.4", linestyle=":", label="linear classifier")
    curve.set(xlabel="Iteration", ylabel="Batch accuracy (%)", ylim=(0, 103))
    curve.legend(frameon=False, loc="lower right")
    _confusion(matrix, run.arrays["confusion"], run.arrays["class"], "Test rows")
    yield "The training curve, and the confusion matrix of the trained circuit.", figure


PLOTS: dict[str, Callable[[StoredRun], Plots]] = {
    "calibrate rings": _calibration,
    "weights verify": _verification,
    "acquire": _feature_maps,
    "radar run": _radar,
    "train": _training,
}
