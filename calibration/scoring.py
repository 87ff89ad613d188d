"""How well weights, feature maps and classifications came out."""

from dataclasses import dataclass

import numpy as np

from ..physics.units import Array


@dataclass(frozen=True)
class WeightScore:
    bits: float
    bank_bits: Array
    ring_bits: Array
    weights: Array


def score_weights(commanded: Array, observed: Array, zero: Array, span: Array) -> WeightScore:
    """log2(span / RMS error) of transmissions given as (vectors, banks, rings).

    One gain for each bank is divided out, since the loss of a monitor tap is unknown.
    """
    gain = (observed * commanded).sum(axis=(0, 2)) / (commanded**2).sum(axis=(0, 2))
    scaled = observed / gain[:, None]
    squared = (((scaled - commanded) / span[:, None]) ** 2).mean(axis=0)
    weights = (scaled - zero[:, None]) / span[:, None]
    bits, bank_bits, ring_bits = (-np.log2(mean) / 2 for mean in (squared.mean(), squared.mean(axis=1), squared))
    return WeightScore(float(bits), bank_bits, ring_bits, weights)


def nrmse(measured: Array, digital: Array) -> float | None:
    """RMS error over the digital result's RMS, with no rescaling; None if that result is all zero."""
    power = np.mean(digital**2)
    return float(np.sqrt(np.mean((measured - digital) ** 2) / power)) if power else None


def confusion(labels: Array, predicted: Array, classes: int) -> Array:
    """Counts, with the true class down the rows."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)
