"""What passes between an instrument's twin and the bench that it sits on."""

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
    """One period of an AWG output."""

    volts: Array
    rate_hz: float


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
    def triggers(self, source: str, level_v: float) -> bool: ...

    def volts(self, channel: int, time_s: Array, bandwidth_hz: float, shots: int) -> Array:
        """The mean of some shots at a 50 Ω input, against time from the trigger."""


class Twin:
    """Twins keep what the real instrument would keep from one command to the next."""

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """The inverse of `state`."""


class Session(Protocol):
    def feed(self, data: bytes) -> bytes: ...


class StreamTwin(Twin):
    serial_port = False

    def connect(self) -> Session:
        raise NotImplementedError


class WebTwin(Twin):
    address = "sim"

    def request(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        raise NotImplementedError

    def close(self) -> None:
        """HTTP keeps no session."""
