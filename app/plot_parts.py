"""What the figures of several procedures share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..lab import StoredRun
from ..physics.units import Array

Plots = Iterator[tuple[str, Figure]]  # each with its caption
_MOST_CHANNELS = 4


def grid(rows: int, columns: int, height: float, **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(10, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def feature_maps(run: StoredRun) -> Plots:
    data = run.arrays
    layers = [int(key.removeprefix("digital_")) for key in data if key.startswith("digital_")]
    shown = len(data["measured_0"]) // 4
    columns = min(max(data[f"digital_{layer}"].shape[1] for layer in layers), _MOST_CHANNELS)
    figure, axes = grid(len(layers), columns, 2.1 * len(layers) + 0.5, sharey="row")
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


def confusion(axis: Any, counts: Array, names: Array, title: str) -> None:
    axis.imshow(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        axis.text(column, row, count, ha="center", va="center", color="w" if count > counts.max() / 2 else "k")
    axis.set_xticks(range(len(names)), names)
    axis.set_yticks(range(len(names)), names)
    axis.set(title=f"{title}: {100 * counts.trace() / counts.sum():.1f} %", xlabel="Predicted", ylabel="True")
