"""The figures of the radar study."""

from collections.abc import Callable

from ..lab import StoredRun
from .plot_parts import Plots, confusion, feature_maps, grid


def _radar(run: StoredRun) -> Plots:
    yield from feature_maps(run)
    figure, axes = grid(1, 2, 3.5)
    for axis, when in zip(axes[0], ("before", "after"), strict=True):
        confusion(axis, run.arrays[f"confusion_{when}"], run.arrays["target"], f"{when.title()} transfer")
    yield "Confusion matrices of the validation scenes.", figure


RADAR_PLOTS: dict[str, Callable[[StoredRun], Plots]] = {"radar run": _radar}
