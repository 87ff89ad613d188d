"""One driver for each instrument. Each takes an address, or a link to a twin."""

from .aq6370 import AQ6370
from .awg import M8194A, M8195A
from .clock import Clock, WallClock
from .data import Passband, Spectrum, Trace, Waveform
from .delay import MDL002, ManualDelay
from .errors import InputError, InstrumentError, LightloopError, LimitError, LinkError, LinkTimeout
from .evs import Evs
from .infiniium import Infiniium
from .instrument import Identity, Instrument
from .waveanalyzer import WaveAnalyzer
from .waveshaper import WaveShaper

__all__ = [
    "AQ6370",
    "M8194A",
    "M8195A",
    "MDL002",
    "Clock",
    "Evs",
    "Identity",
    "Infiniium",
    "InputError",
    "Instrument",
    "InstrumentError",
    "LightloopError",
    "LimitError",
    "LinkError",
    "LinkTimeout",
    "ManualDelay",
    "Passband",
    "Spectrum",
    "Trace",
    "WallClock",
    "WaveAnalyzer",
    "WaveShaper",
    "Waveform",
]
