"""The figures of the delay and modulator calibrations."""

import numpy as np

from ..lab import StoredRun
from .plot_parts import Plots, grid


def delays(run: StoredRun) -> Plots:
    figure, axes = grid(1, 2, 3.2)
    (late, gain), taps = axes[0], np.arange(len(run.arrays["late_ps"]))
    for key, label in (("late_before_ps", "as found"), ("late_ps", "corrected")):
        late.plot(taps, run.arrays[key], "o", label=label)
    late.axhspan(-2, 2, color="0.9", zorder=0)
    late.set(xlabel="Tap", ylabel="Late against the first (ps)", xticks=taps)
    for index, gains_v in enumerate(run.arrays["gains_v"].T):
        gain.plot(taps, 1e3 * abs(gains_v), "o", label=f"input {index}")
    gain.set(
        xlabel="Tap",
        ylabel="Full signal at weight 1 (mV)",
        xticks=taps,
        ylim=(0, 1.2e3 * abs(run.arrays["gains_v"]).max()),
    )
    for axis in axes[0]:
        axis.legend(frameon=False)
    yield "Each tap's delay and gain.", figure


def modulators(run: StoredRun) -> Plots:
    data = run.arrays
    figure, axes = grid(1, len(data["mode"]), 3.2, sharey=True)
    for index, axis in enumerate(axes[0]):
        for when, style, label in (("before", "--", "plain"), ("after", "-", "predistorted")):
            for channel, response in enumerate(data[f"response_{when}"][index]):
                error = 100 * (response - data["level"])
                axis.plot(data["level"], error, f"C{channel}{style}", label=f"input {channel}, {label}")
        axis.set(title=data["mode"][index], xlabel="Level")
    axes[0, 0].set_ylabel("Power less level (% of range)")
    axes[0, 0].legend(frameon=False)
    yield "How far each modulator's response is from straight.", figure
