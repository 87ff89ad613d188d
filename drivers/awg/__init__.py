"""Keysight M8195A and M8194A arbitrary waveform generators."""

from .base import KeysightAwg
from .m8194a import M8194A
from .m8195a import M8195A
from .segment import MARKER_CHANNEL

__all__ = ["M8194A", "M8195A", "MARKER_CHANNEL", "KeysightAwg"]
