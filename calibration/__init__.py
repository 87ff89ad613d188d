"""Fits, inverse maps and their stored results. Nothing here talks to an instrument."""

from .curves import RingCurves
from .errors import CalibrationError, Unreachable
from .ring_model import RingModel
from .scoring import WeightScore, score_weights
from .store import Calibration, Calibrations
from .weight_map import WeightMap

__all__ = [
    "Calibration",
    "CalibrationError",
    "Calibrations",
    "RingCurves",
    "RingModel",
    "Unreachable",
    "WeightMap",
    "WeightScore",
    "score_weights",
]
