"""Applying weights, and checking them on the OSA."""

from functools import partial
from typing import Any

import numpy as np

from ..calibration import CalibrationError, RingCurves, score_weights
from ..lab import RadarBench, Result, Run
from ..physics.units import Array
from .guard import CHECK, Change, Guard, guarded
from .monitor import confirm_heaters, read_lines, view

_CHECK_EVERY = 100
_CHANGED = 0.06  # of the peak; a drift of 0.1 K does about that on a flank


def apply_weights(
    run: Run, bench: RadarBench, curves: RingCurves, weights: Array, parked: Array, sideband_ghz: float
) -> Result:
    volts = curves.to_volts(weights, parked, sideband_ghz)

    def apply() -> float:
        bench.heat(volts)
        return bench.clock.now()

    handed_over_s = run.step("weights", apply, volts=volts)
    if run.resumed:  # a stored step heats nothing
        apply()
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

    def read(name: str, bank: int, vector: int) -> tuple[Array, float]:
        reading = run.step(name, partial(measure, bank, volts[vector]), bank=bank, volts=volts[vector])
        return reading["power_mw"] / curves.full_scale_mw[bank], reading["handed_over_s"]

    def read_bank(bank: int) -> int:
        """Its first vector is read again now and then. Gives how often."""

        def compare(before: Array, now: Array) -> Change:
            ring = np.abs(now - before).argmax()
            text = f"bank {bank} passes {now[ring]:.2f} of channel {ring} where it passed {before[ring]:.2f}"
            return abs(now - before)[ring] / _CHANGED, f"{text}; check the heaters and the chip's temperature"

        observed[0, bank], handed_over_s[0, bank] = read("lines", bank, 0)
        guard = Guard(run, lambda: read(CHECK, bank, 0)[0], compare, observed[0, bank], _CHECK_EVERY)
        for vector in range(1, vectors):
            guard.checkpoint()
            observed[vector, bank], handed_over_s[vector, bank] = read("lines", bank, vector)
        guard.checkpoint(closing=True)
        return guard.readings

    run.stage("Verifying weights", banks * (vectors + vectors // _CHECK_EVERY))
    observed, handed_over_s, checks = np.zeros(weights.shape), np.zeros((vectors, banks)), 0
    with run.provisional(CalibrationError, whole=True):
        for bank in range(banks):
            with guarded(run):
                checks += read_bank(bank)
        confirm_heaters(run, bench, curves.to_volts(np.full(curves.shape, 0.5)), curves.full_scale_mw)

    score = score_weights(curves.commanded(weights), observed, curves.zero, curves.span)
    by_ring = ("vector", "bank", "ring")
    return Result(
        {
            "accuracy_bits": score.bits,
            "bank_bits": score.bank_bits.tolist(),
            "span": float(curves.span.min()),
            "vectors": vectors,
            "settings": banks * vectors + checks + banks,
            "check_readings": checks + banks,
        },
        {
            "commanded": (by_ring, weights),
            "measured": (by_ring, score.weights),
            "handed_over_s": (("vector", "bank"), handed_over_s),
        },
    )
