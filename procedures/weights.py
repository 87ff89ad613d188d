"""Applying weights, and checking them on the OSA."""

from functools import partial
from typing import Any

import numpy as np

from ..calibration import CalibrationError, RingCurves, score_weights
from ..lab import RadarBench, Result, Run
from ..physics.units import Array
from .monitor import read_lines, view


def apply_weights(
    run: Run, bench: RadarBench, curves: RingCurves, weights: Array, parked: Array, sideband_ghz: float
) -> Result:
    volts = curves.to_volts(weights, parked, sideband_ghz)

    def apply() -> float:
        bench.heat(volts)
        return bench.clock.now()

    handed_over_s = run.step("weights", apply, volts=volts)
    by_ring = ("bank", "ring")
    return Result(
        {"volts": volts.round(4).tolist(), "parked": int(parked.sum()), "sideband_ghz": sideband_ghz},
        {
            "weights": (by_ring, weights),
            "parked": (by_ring, parked),
            "volts": (by_ring, volts),
            "handed_over_s": ((), np.array(handed_over_s)),
        },
    )


def check_random_weights(run: Run, bench: RadarBench, curves: RingCurves, vectors: int) -> Result:
    """Set all rings at once to random weights, and read them back bank by bank."""
    banks = curves.shape[0]
    weights = run.rng.random((vectors, *curves.shape))
    volts = np.array([curves.to_volts(vector) for vector in weights])
    for setting in volts:
        bench.check_heat(setting)

    def measure(bank: int, setting: Array) -> dict[str, Any]:
        view(bank, bench, setting)
        return {"handed_over_s": bench.clock.now()} | read_lines(bench)

    run.stage("Verifying weights", banks * vectors)
    observed, handed_over_s = np.zeros(weights.shape), np.zeros((vectors, banks))
    for bank, vector in np.ndindex(banks, vectors):
        reading = run.step("lines", partial(measure, bank, volts[vector]), bank=bank, volts=volts[vector])
        observed[vector, bank] = reading["power_mw"] / curves.full_scale_mw[bank]
        handed_over_s[vector, bank] = reading["handed_over_s"]
        if observed[vector, bank].max() < 0.01:
            raise CalibrationError(f"bank {bank} is dark; check the lasers and the monitor fibre")

    score = score_weights(curves.commanded(weights), observed, curves.zero, curves.span)
    by_ring = ("vector", "bank", "ring")
    return Result(
        {
            "accuracy_bits": score.bits,
            "bank_bits": score.bank_bits.tolist(),
            "span": float(curves.span.min()),
            "vectors": vectors,
            "settings": banks * vectors,
        },
        {
            "commanded": (by_ring, weights),
            "measured": (by_ring, score.weights),
            "handed_over_s": (("vector", "bank"), handed_over_s),
        },
    )
