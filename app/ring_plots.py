"""The figures of ring calibrations and weights."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..lab import StoredRun
from .plot_parts import Plots, grid


def _by_bank(banks: int, height: float) -> tuple[Figure, Any]:
    rows = -(-banks // 4)
    figure, axes = grid(rows, min(banks, 4), height * rows, sharey=True)
    return figure, axes.ravel()[:banks]


def calibration(run: StoredRun) -> Plots:
    data = run.arrays
    banks, by_model = len(data["offset_volts"]), "line_shape" in data
    figure, axes = grid(banks, 1, 1.6 * banks + 0.6, sharex=True)
    for bank, axis in enumerate(axes[:, 0]):
        for key, label, colour in (
            ("unheated_mw", "own heaters off", "0.6"),
            ("placed_mw", "beside their channels" if by_model else "at offset voltages", "C0"),
        ):
            axis.plot(data["wavelength_nm"], data[key][bank] * 1e3, colour, linewidth=1, label=label)
        for index, channel_nm in enumerate(data["channel_nm"]):
            axis.axvline(channel_nm, color="C3", linestyle=":", linewidth=1, label=None if index else "channels")
        axis.set(ylabel=f"Bank {bank}\n(µW in 10 pm)", xlim=(data["channel_nm"][0] - 4, data["channel_nm"][-1] + 4))
    axes[-1, 0].set_xlabel("Wavelength (nm)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    yield "Ring spectra in broadband light, before and after the rings are brought to their channels.", figure

    yield from _ring_model(run) if by_model else _curves(run)


def _ring_model(run: StoredRun) -> Plots:
    data = run.arrays
    figure, axes = _by_bank(len(data["line_shape"]), 3.2)
    for bank, axis in enumerate(axes):
        for shape, channel_nm in zip(data["line_shape"][bank], data["channel_nm"], strict=True):
            axis.plot(data["detuning_nm"], shape / shape.max(), linewidth=1.2, label=f"{channel_nm:g} nm")
        axis.set(title=f"Bank {bank}", xlabel="Wavelength from resonance (nm)")
    axes[0].set_ylabel("Drop / peak")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=8, frameon=False)
    yield "The measured line shape of the ring on each channel.", figure

    figure, axes = grid(1, 1, 4.5)
    percent = 100 * data["nm_per_v2"] / data["nm_per_v2"].diagonal()
    image = axes[0, 0].imshow(np.ma.masked_where(np.eye(len(percent), dtype=bool), percent), cmap="Oranges", vmin=0)
    axes[0, 0].set(xlabel="Heater, counted through the banks", ylabel="Ring")
    figure.colorbar(image, label="Shift, % of the heater's own ring's")
    yield "Thermal crosstalk.", figure
    yield from verification(run)


def _curves(run: StoredRun) -> Plots:
    data = run.arrays
    figure, axes = _by_bank(len(data["volts"]), 3.2)
    for bank, axis in enumerate(axes):
        for ring, channel_nm in enumerate(data["channel_nm"]):
            axis.plot(
                data["volts"][bank, ring], data["transmission"][bank, ring], linewidth=1.2, label=f"{channel_nm:g} nm"
            )
        axis.set(title=f"Bank {bank}", xlabel="Heater voltage (V)")
    axes[0].set_ylabel("Transmission / weakest peak")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=8, frameon=False)
    yield "Transmission-voltage curves. Weights lie on the falling side of each.", figure


def verification(run: StoredRun) -> Plots:
    data, bits = run.arrays, run.summary["bank_bits"]
    figure, axes = _by_bank(len(bits), 3.5)
    for bank, axis in enumerate(axes):
        for ring in range(data["commanded"].shape[2]):
            commanded, measured = data["commanded"][:, bank, ring], data["measured"][:, bank, ring]
            axis.plot(commanded, measured - commanded, ".", markersize=3, label=f"channel {ring}")
        axis.axhline(0, color="k", linewidth=0.8)
        axis.set(title=f"Bank {bank}: {bits[bank]:.2f} bits", xlabel="Commanded weight")
    axes[0].set_ylabel("Measured less commanded")
    axes[0].legend(frameon=False, markerscale=3)
    yield "The error of each weight, with all rings set at once.", figure
