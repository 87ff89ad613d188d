"""Drift from the detectors: a ring passes the same on its two flanks only if it is where the model has it."""

import numpy as np

from ..physics.units import Array
from .ring_model import RingModel

_WEIGHT = 0.7  # both flanks are steep here
_NUDGE_NM, _TELLING_NM = 1e-4, 2e-3


class FlankBalance:
    """A setting with all driven rings on their red flanks, and one for each input with its rings on the blue.

    The model gives them all the same transmission. So this is a null measurement, and no gain needs to be known well.
    """

    def __init__(self, model: RingModel, driven: list[int], sideband_ghz: float) -> None:
        self._model, self._driven = model, driven
        weights, channels = np.full(model.shape, _WEIGHT), np.indices(model.shape)[1]
        parked, slopes = ~np.isin(channels, driven), []
        self.volts = []
        for flipped in (-1, *driven):
            at_nm = model.resonances_nm(weights, parked, sideband_ghz, blue=channels == flipped)
            self.volts.append(model.volts_for(at_nm))
            slopes.append(model.transmission(at_nm + _NUDGE_NM, sideband_ghz) - model.transmission(at_nm, sideband_ghz))
        apart = [(slope - slopes[0])[:, channel] for slope, channel in zip(slopes[1:], driven, strict=True)]
        self._weight_per_nm = np.transpose(apart) / _NUDGE_NM / model.span[:, None]

    def drift_nm(self, traces: Array, pulses: Array, known_nm: Array) -> Array:
        """Of every ring, from a trace for each setting and the pulse of weight 1, as (banks, inputs, samples).

        It includes the drift that is `known_nm` and in the model already. Rings that differ by no more than the noise
        get their mean, and so does a ring that carries no input.
        """
        weights, variances = np.zeros((2, *self._weight_per_nm.shape))
        for index, change in enumerate(traces[1:] - traces[0]):
            inverse = np.linalg.pinv(shapes := np.column_stack([*pulses[:, index], np.ones(change.size)]))
            weights[:, index] = (amounts := inverse @ change)[:-1]
            variances[:, index] = np.var(change - shapes @ amounts) * (inverse[:-1] ** 2).sum(axis=1)
        reach_nm = self._model.optics.width_nm[:, self._driven] / 2
        seen_nm = known_nm[:, self._driven] + np.clip(weights / self._weight_per_nm, -reach_nm, reach_nm)
        noise = 4 * np.mean(variances / self._weight_per_nm**2)  # the scope's bandwidth ties some samples together
        seen_nm += (seen_nm.mean() - seen_nm) * min(noise / max(seen_nm.var(), 1e-30), 1)
        drift_nm = np.repeat(seen_nm.mean(axis=1, keepdims=True), self._model.shape[1], axis=1)
        drift_nm[:, self._driven] = seen_nm
        return drift_nm

    def open_heater(self, drift_nm: Array) -> tuple[int, int] | None:
        """The bank and ring of a heater whose loss would give just this drift. No detector sees a parked ring."""
        heaters, (banks, rings) = self._model.heaters, self._model.shape
        lost_nm = -(heaters.nm_per_v2 * heaters.drive_v2(self.volts[0])).reshape(banks, rings, -1)[:, self._driven]
        lost_nm = lost_nm.reshape(-1, banks * rings) - lost_nm.mean(axis=(0, 1))  # the chip may have warmed as well
        seen_nm = drift_nm[:, self._driven].ravel() - drift_nm[:, self._driven].mean()
        size_nm = lost_nm.std(axis=0)
        unlike = np.where(size_nm > _TELLING_NM, (lost_nm - seen_nm[:, None]).std(axis=0) / (size_nm + 1e-12), 1)
        return divmod(int(unlike.argmin()), rings) if unlike.min() < 0.3 else None
