"""What passes between an instrument's twin and the bench that it sits on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ..physics.units import Array
from .clocks import TwinClock
from .noise import Noise
from .settings import Latencies


@dataclass(frozen=True)
class Surroundings:
    """What all twins of a bench share. `serial` marks their identities as simulated."""

    clock: TwinClock
    noise: Noise
    latencies: Latencies
    serial: str


@dataclass(frozen=True)
class Signal:
    """One period of an AWG output. If it is played only `once`, it rests at `idle_v` before and after."""

    volts: Array
    rate_hz: float
    once: bool = False
    idle_v: float = 0.0


@dataclass(frozen=True)
class Profile:
    """A WaveShaper's field transmission and phase for each GHz from `start_ghz`, towards one port."""

    start_ghz: int
    amplitude: Array
    phase_rad: Array


class Light(Protocol):
    def spectrum_mw(self, time_s: float, wavelength_nm: Array, resolution_nm: float) -> Array:
        """What a sweep begun at this time shows on an ascending, nearly even axis, noise included."""


class Probes(Protocol):
    range_noise: float  # the scope's own, RMS, as a share of its range
    on_burst: Callable[[], None]  # called while a signal that plays only once is there

    def period_s(self) -> float: ...

    def edge_s(self, source: str, level_v: float, slope: str) -> float | None:
        """When in the signal's period a trigger input crosses this level, if it does."""

    def volts(self, channel: int, time_s: Array, bandwidth_hz: float, shots: int, at_s: float) -> Array:
        """The mean of some shots at a 50 Ω input, as (segments, points), against time from a period's start."""


class Twin:
    """Twins keep what the real instrument would keep from one command to the next."""

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """The inverse of `state`."""


class Session:
    """One client's connection."""

    waiting = False  # while true, `feed(b"")` may yet give a reply

    def feed(self, data: bytes) -> bytes:
        """Take bytes, and give those sent back."""
        raise NotImplementedError

    def close(self) -> None:
        """The client has gone."""


class StreamTwin(Twin):
    transports: tuple[str, ...] = ("serial",)  # the first is the default

    def connect(self) -> Session:
        raise NotImplementedError


class WebTwin(Twin):
    def request(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        raise NotImplementedError
