"""Fits, inverse maps and their stored results. Nothing here talks to an instrument."""

from .curves import RingCurves
from .errors import CalibrationError
from .scoring import WeightScore, score_weights
from .store import Calibrations

__all__ = ["CalibrationError", "Calibrations", "RingCurves", "WeightScore", "score_weights"]
