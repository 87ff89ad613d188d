"""Scores against the twins' hidden state, added once a procedure has ended."""

import numpy as np

from ..calibration import WeightMap, score_weights
from ..lab import Result, Run, StoredRun
from ..lab.control import TwinControl
from ..physics.units import Array


def truths(run: Run, name: str) -> list[Array]:
    """Kept step by step, because the twins of a killed run forget their past."""
    kept = StoredRun(run.path).truths(name)
    return kept if all(truth is not None for truth in kept) else []


def add_true_scores(result: Result, true: list[Array], twin: TwinControl, rings: WeightMap) -> None:
    """To a verification, whose steps went bank by bank and vector by vector."""
    if not true:
        return
    dims, weights = result.arrays["commanded"]
    commanded = rings.commanded(weights)
    by_bank = [truth[:, bank] for bank, truth in enumerate(np.reshape(true, (-1, *weights.shape)))]
    score = score_weights(commanded, np.stack(by_bank, axis=1), rings.zero, rings.span)
    meant, got = twin.floor_weights(result.arrays["volts"][1])
    floor = score_weights(commanded, commanded * got / meant, rings.zero, rings.span)
    result.summary |= {"true_accuracy_bits": score.bits, "true_floor_bits": floor.bits}
    result.arrays["true_weights"] = (dims, score.weights)
