"""Applying weights, and checking them on the OSA."""

from typing import Any

import numpy as np

from ..calibration import CalibrationError, RingCurves, RingModel, WeightMap, score_weights
from ..lab import RadarBench, Result, Run
from ..physics.units import Array
from .guard import CHECK, Change, Guard, guarded
from .monitor import confirm_heaters, read_lines, view
from .trim import trim_bank
from .viewer import Sighting, Viewer, by_vector

_CHECK_EVERY = 100
_CHANGED = 0.06  # of the peak; a drift of 0.1 K does about that on a flank


def apply_weights(
    run: Run, bench: RadarBench, rings: WeightMap, weights: Array, parked: Array, sideband_ghz: float
) -> Result:
    volts = rings.to_volts(weights, parked, sideband_ghz)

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


def check_random_weights(run: Run, bench: RadarBench, rings: WeightMap, vectors: int, trim: bool = False) -> Result:
    """Set all rings at once to random weights, and read them back bank by bank. Each trim starts afresh."""
    banks, viewer = rings.shape[0], Viewer(run, bench)
    weights = run.rng.random((vectors, *rings.shape))
    volts = np.array([rings.to_volts(vector) for vector in weights])
    for setting in volts:
        bench.check_heat(setting)
    trims: list[int] = []

    def read(name: str, bank: int, setting: Array) -> Sighting:
        if isinstance(rings, RingModel):
            return viewer.sight(name, rings, bank, setting)
        return _read_by_lasers(run, bench, rings, name, bank, setting)

    def aim(bank: int, vector: int) -> Array:
        if not (trim and isinstance(rings, RingModel)):
            return np.asarray(volts[vector])
        before = run.steps_done
        drift_nm = trim_bank(viewer, rings, bank, lambda model: model.to_volts(weights[vector]))
        trims.append(run.steps_done - before)
        return rings.shifted(drift_nm).to_volts(weights[vector])

    def read_bank(bank: int) -> tuple[list[Sighting], int]:
        """Its first vector is read again now and then. Also gives how often."""

        def compare(before: Array, now: Array) -> Change:
            ring = np.abs(now - before).argmax()
            text = f"bank {bank} passes {now[ring]:.2f} of channel {ring} where it passed {before[ring]:.2f}"
            return abs(now - before)[ring] / _CHANGED, f"{text}; check the heaters and the chip's temperature"

        seen = [read("lines", bank, first := aim(bank, 0))]
        guard = Guard(run, lambda: read(CHECK, bank, first).transmission, compare, seen[0].transmission, _CHECK_EVERY)
        for vector in range(1, vectors):
            guard.checkpoint()
            seen.append(read("lines", bank, aim(bank, vector)))
        guard.checkpoint(closing=True)
        return seen, guard.readings

    run.stage("Verifying weights", banks * (vectors + vectors // _CHECK_EVERY) * (3 if trim else 1))
    sightings, checks = [], banks
    with run.provisional(CalibrationError, whole=True):
        for bank in range(banks):
            with guarded(run):
                seen, repeats = read_bank(bank)
            sightings.append(seen)
            checks += repeats
        middling = rings.to_volts(np.full(rings.shape, 0.5))
        if trim:  # the chip may have drifted far, and a model sees a lost ring by itself
            for bank in reversed(range(banks)):
                read(CHECK, bank, middling)
        else:
            confirm_heaters(banks, lambda bank: read(CHECK, bank, middling).transmission)

    observed, by_lines, handed_over_s = by_vector(sightings)
    score, line_score = (
        score_weights(rings.commanded(weights), seen, rings.zero, rings.span) for seen in (observed, by_lines)
    )
    by_ring = ("vector", "bank", "ring")
    return Result(
        {
            "accuracy_bits": score.bits,
            "line_accuracy_bits": line_score.bits,
            "bank_bits": score.bank_bits.tolist(),
            "span": float(rings.span.min()),
            "vectors": vectors,
            "settings": banks * vectors + sum(trims) + checks,
            "check_readings": checks,
        }
        | ({"trim_settings": max(trims)} if trims else {}),
        {
            "commanded": (by_ring, weights),
            "measured": (by_ring, score.weights),
            "volts": (by_ring, volts),
            "handed_over_s": (("vector", "bank"), handed_over_s),
        },
    )


def _read_by_lasers(run: Run, bench: RadarBench, curves: WeightMap, name: str, bank: int, volts: Array) -> Sighting:
    def measure() -> dict[str, Any]:
        view(bank, bench, volts)
        return {"handed_over_s": bench.clock.now()} | read_lines(bench)

    assert isinstance(curves, RingCurves)
    reading = run.step(name, measure, bank=bank, volts=volts)
    passed = reading["power_mw"] / curves.full_scale_mw[bank]
    return Sighting(passed, passed, reading["handed_over_s"], np.full(passed.size, np.nan))
