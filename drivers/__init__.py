"""One driver for each instrument. Each takes an address, or a link to a twin."""

from .adapter import Adapter
from .aq6370 import AQ6370
from .awg import M8194A, M8195A
from .clock import Clock, WallClock, wait_until
from .data import Passband, Segments, Spectrum, Trace, Waveform
from .delay import MDL002, ManualDelay
from .errors import (
    BadReading,
    BenchChanged,
    ClippedError,
    Drifted,
    InputError,
    InstrumentError,
    InUse,
    LightloopError,
    LimitError,
    LinkError,
    LinkTimeout,
    ReplayMismatch,
    SwitchedOff,
    TakenOver,
    WrongModel,
)
from .evs import Evs
from .evs_framing import Framing
from .infiniium import Infiniium
from .instrument import Identity, Instrument
from .links import Recorder, Replay
from .profiles import FilterProfile
from .scpi import ScpiInstrument
from .waveanalyzer import WaveAnalyzer
from .waveshaper import WaveShaper

__all__ = [
    "AQ6370",
    "M8194A",
    "M8195A",
    "MDL002",
    "Adapter",
    "BadReading",
    "BenchChanged",
    "ClippedError",
    "Clock",
    "Drifted",
    "Evs",
    "FilterProfile",
    "Framing",
    "Identity",
    "InUse",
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
    "Recorder",
    "Replay",
    "ReplayMismatch",
    "ScpiInstrument",
    "Segments",
    "Spectrum",
    "SwitchedOff",
    "TakenOver",
    "Trace",
    "WallClock",
    "WaveAnalyzer",
    "WaveShaper",
    "Waveform",
    "WrongModel",
    "wait_until",
]
