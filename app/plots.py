"""The figures of each procedure, drawn from its stored run."""

from collections.abc import Callable

from ..lab import StoredRun
from .chain_plots import delays, modulators
from .plot_parts import Plots, feature_maps
from .radar_plots import RADAR_PLOTS
from .ring_plots import calibration, verification
from .train_plots import TRAIN_PLOTS

PLOTS: dict[str, Callable[[StoredRun], Plots]] = {
    "calibrate rings": calibration,
    "weights verify": verification,
    "calibrate delays": delays,
    "calibrate modulators": modulators,
    "acquire": feature_maps,
    **RADAR_PLOTS,
    **TRAIN_PLOTS,
}
