"""What a model calibration found: its accuracy and faults ring by ring, and the arrays of its report."""

from dataclasses import dataclass

import numpy as np

from ..calibration import CalibrationError, RingModel, score_weights
from ..calibration.optics import Optics
from ..calibration.optics_fit import Located
from ..lab import RadarBench, Result
from ..physics.units import Array
from .monitor import survey_axis_nm
from .ring_search import BankSearch, Placed
from .viewer import Sighting, by_vector

_USELESS_BITS, _POOR_BITS, _POOR_SHAPE = 4.0, 7.0, 0.01


@dataclass(frozen=True)
class MeasuredBank:
    search: BankSearch
    placed: Placed
    volts: Array
    lines_nm: Array
    optics: Optics
    found: list[Located]


def judge(
    bench: RadarBench,
    model: RingModel,
    banks: list[MeasuredBank],
    misfit_nm: Array,
    commanded: Array,
    sightings: list[list[Sighting]],
) -> Result:
    """Raises if a ring is of no use. `sightings` are each bank's of the `commanded` transmissions."""

    def by_heater(values: object) -> Array:
        return np.take_along_axis(np.asarray(values), np.argsort(model.heater, axis=1), 1)

    observed, by_lines, _ = by_vector(sightings)
    score, line_score = (score_weights(commanded, seen, model.zero, model.span) for seen in (observed, by_lines))
    ring_bits = by_heater(score.ring_bits)
    misfit = by_heater([np.median([item.misfit for item in bank.found], axis=0) for bank in banks])
    findings = [
        f"bank {bank}, ring {ring}: the fit is poor. It gives {ring_bits[bank, ring]:.1f} bits, "
        f"and its line shape is off by {misfit[bank, ring]:.1%}"
        for bank, ring in np.argwhere((ring_bits < _POOR_BITS) | (misfit > _POOR_SHAPE))
    ]
    if ring_bits.min() < _USELESS_BITS:
        raise CalibrationError(f"{'; '.join(findings)}. Check the heaters, the lasers and the chip's temperature")
    for index, (bank, wired) in enumerate(zip(banks, bench.config.banks, strict=True)):
        order = bank.placed.heater[bank.optics.bus]
        if (swapped := np.flatnonzero(order != np.arange(order.size))).size:
            findings.append(
                f"bank {index}, rings {', '.join(map(str, swapped))}: the wiring seems swapped, since by their "
                f"crosstalk the heaters lie in the order {[wired.evs_outputs[ring] for ring in order]}. "
                "The model allows for it"
            )
    by_ring, by_wavelength, by_test = ("bank", "ring"), ("bank", "wavelength_nm"), ("vector", "bank", "channel")
    detuning_nm, middle_nm = np.linspace(-1, 1, 401) * model.park_nm, model.lines_nm.mean()
    shapes = model.optics.lines(middle_nm + detuning_nm, np.full(model.shape, middle_nm)).drop
    tuning = by_heater(np.arange(model.heater.size).reshape(model.shape)).ravel()
    return Result(
        {
            "method": "model",
            "accuracy_bits": score.bits,
            "line_accuracy_bits": line_score.bits,
            "bank_bits": score.bank_bits.tolist(),
            "ring_bits": ring_bits.round(2).tolist(),
            "findings": findings,
            "ring_channels_nm": model.channels_nm[np.argsort(model.heater, axis=1)].tolist(),
            "offset_volts": model.offset_volts.round(4).tolist(),
            "zero_transmission": model.zero.round(4).tolist(),
        },
        {
            "channel_nm": (("channel",), model.channels_nm),
            "wavelength_nm": (("wavelength_nm",), survey_axis_nm(bench.config)),
            "unheated_mw": (by_wavelength, np.array([bank.search.cold_mw for bank in banks])),
            "placed_mw": (by_wavelength, np.array([bank.search.placed_mw for bank in banks])),
            "unheated_resonance_nm": (by_ring, by_heater([bank.placed.cold_nm for bank in banks])),
            "linewidth_nm": (by_ring, by_heater([bank.placed.width_nm for bank in banks])),
            "q": (by_ring, by_heater([bank.placed.q for bank in banks])),
            "offset_volts": (by_ring, model.offset_volts),
            "heater_misfit_nm": (by_ring, by_heater(misfit_nm)),
            "spectrum_misfit": (by_ring, misfit),
            "nm_per_v2": (("moved_ring", "heater"), model.heaters.nm_per_v2[tuning]),
            "detuning_nm": (("detuning_nm",), detuning_nm),
            "line_shape": (("bank", "channel", "detuning_nm"), shapes),
            "commanded": (by_test, (commanded - model.zero[:, None]) / model.span[:, None]),
            "measured": (by_test, score.weights),
        },
    )
