"""What procedures need of an instrument, whichever model fills the role."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from ..drivers.data import Passband, Spectrum, Trace, Waveform
from ..physics.units import Array


class VoltageSource(Protocol):
    outputs: int
    max_volts: float
    gain: float
    load_ohms: float
    max_total_mw: float

    def check(self, volts: Array) -> None: ...

    def nearest(self, volts: Array) -> Array: ...

    def set_volts(self, volts: Array) -> None: ...

    def volts(self) -> Array: ...

    def hold(self) -> None: ...

    def confirm(self) -> None: ...


class SpectrumAnalyser(Protocol):
    @property
    def resolution_nm(self) -> float: ...

    def sweep(self, start_nm: float, stop_nm: float) -> Spectrum:
        """A sweep begun after this call."""


class WaveformSource(Protocol):
    max_vpp: float

    @property
    def sample_rate_hz(self) -> float: ...

    def fit_length(self, samples: int) -> int: ...

    @property
    def playing(self) -> bool: ...

    def play(self, waveforms: Mapping[int, Waveform], *, sync: bool = False) -> bool:
        """Does nothing, and returns False, if these are on the outputs already."""

    @property
    def starts(self) -> int: ...

    def mute(self) -> None: ...

    def confirm(self) -> None: ...


class Digitiser(Protocol):
    def configure(
        self,
        *,
        channel: int,
        range_v: tuple[float, float],
        window_s: tuple[float, float],
        trigger: str,
        trigger_level_v: float,
        averages: int = 1,
    ) -> None: ...

    def capture(self) -> Trace: ...


class SpectralFilter(Protocol):
    def load(self, profile: Sequence[Passband], *, wait: bool = True) -> bool: ...

    def wait_settled(self) -> None: ...


class DelayLine(Protocol):
    travel_ps: float

    def move_to(self, delay_ps: float) -> float: ...

    def confirm(self) -> None: ...


# By the last word of a role's key in lab.yaml.
ROLES: dict[str, type] = {
    "evs": VoltageSource,
    "osa": SpectrumAnalyser,
    "awg": WaveformSource,
    "scope": Digitiser,
    "filter": SpectralFilter,
    "delay_line": DelayLine,
}


def kind_of(role: str) -> str:
    """A key of `ROLES`, or nothing for an extra instrument."""
    return "" if role.startswith("instruments.") else role.rpartition(".")[2]


def lacking(instrument: object, kind: str) -> list[str]:
    """What it would need to fill that kind of role. No property is read, since that may talk to it."""
    wanted = [*vars(ROLES[kind]).get("__annotations__", ()), *vars(ROLES[kind])]
    return [name for name in wanted if name[0] != "_" and name not in dir(instrument)]
