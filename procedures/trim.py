"""Closing the loop: see where the resonances are, through the OSA or the scope, and shift the model to match."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..calibration import CalibrationError, RingModel
from ..lab import RadarBench, Run
from ..lab.config_benches import ChipLayer
from ..physics.units import Array
from .chain import Chain, Known
from .guard import CHECK
from .viewer import Viewer

Aim = Callable[[RingModel], Array]  # the voltages that a model gives for what is wanted
THROUGH = ("osa", "scope")
_MOST_SETTINGS = 8
_CLOSE_WIDTHS = 0.05  # a reading this near the aim shows the error that the aim would have
_STALE_NM = 0.002


class Trimmed(NamedTuple):
    model: RingModel
    drift_nm: Array
    settings: int

    def summary(self) -> dict[str, Any]:
        return {"settings": self.settings, "drift_pm": (1e3 * self.drift_nm).round(2).tolist()}


def trim_chip(
    run: Run, bench: RadarBench, model: RingModel, aim: Aim, scope: tuple[Known, ChipLayer] | None
) -> Trimmed:
    """Through the OSA, or through the `scope` with the chain set as for that layer."""

    def measure(start: RingModel) -> Trimmed:
        if scope:
            chain = Chain(run, bench, start, scope[0])
            taps = chain.taps(chain.player(scope[1]))
            run.stage("Trimming", chain.alignment_captures // 2)
            chain.find(taps)
            drift_nm = chain.trim(taps)
            return Trimmed(start.shifted(drift_nm), drift_nm, chain.captures)
        return _through_osa(Viewer(run, bench), start, aim)

    def complaint() -> str:
        moved_nm = np.abs(measure(trimmed.model).drift_nm).max()
        return f"a ring has moved by {1e3 * moved_nm:.0f} pm" * bool(moved_nm > _STALE_NM * run.check_tolerance)

    bench.check_heat(aim(model))
    with run.provisional(CalibrationError, whole=True):
        trimmed = measure(model)
        run.check_drift(complaint)  # readings from before a pause may be too old to trim by
    return trimmed


def _through_osa(viewer: Viewer, model: RingModel, aim: Aim) -> Trimmed:
    """Bank by bank. The first bank's drift is the first guess for the others."""
    banks = model.shape[0]
    readings, drift_nm = (2 if banks <= 3 else 1), np.zeros(model.shape)
    viewer.run.stage("Trimming", banks * readings)
    for bank in range(banks):
        drift_nm += trim_bank(viewer, model.shifted(drift_nm), bank, aim, readings)
        if not bank:
            drift_nm[1:] = drift_nm[0].mean()
    trimmed = model.shifted(drift_nm)
    # A heater that opens in a bank already read shows only as a cooling of the later ones.
    if np.diff(drift_nm.mean(axis=1)).min(initial=0) < -_STALE_NM:
        for bank in reversed(range(banks - 1)):
            viewer.sight(CHECK, trimmed, bank, aim(trimmed))
    return Trimmed(trimmed, drift_nm, viewer.settings)


def trim_bank(viewer: Viewer, model: RingModel, bank: int, aim: Aim, readings: int = 2) -> Array:
    """Set the aim's voltages and correct the model, until this many readings were near the aim. Gives the drift.

    Their mean is taken, since the chip's temperature flickers from one to the next.
    """
    drift_nm, close = np.zeros(model.shape), 0
    for _ in range(_MOST_SETTINGS):
        trimmed = model.shifted(drift_nm)
        miss_nm = viewer.sight("trim", trimmed, bank, aim(trimmed)).miss_nm
        far = np.abs(miss_nm) / model.optics.width_nm[bank]
        close = close + 1 if far.max() < _CLOSE_WIDTHS else 0
        drift_nm[bank] += miss_nm / max(close, 1)
        if close == readings:
            return drift_nm
    raise CalibrationError(
        f"bank {bank}, ring {model.heater[bank, far.argmax()]} has not settled after {_MOST_SETTINGS} settings; "
        "check its heater and the chip's temperature"
    )
