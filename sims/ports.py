"""What passes between an instrument's twin and the bench that it sits on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ..physics.units import Array
from .clocks import TwinClock
from .noise import Noise
from .settings import Latencies

AWG_BANDWIDTH_HZ = 25e9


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

    revision: int | None = None  # if not None, `state` stays the same while this does

    def state(self) -> dict[str, Any]:
        return {}

    def power_cycle(self) -> None:
        """Come back as if just switched on."""

    def restore(self, state: dict[str, Any]) -> None:
        """The inverse of `state`."""


class Physics(Twin):
    """What a bench's twins share. On a user's own bench, that is whatever attributes they give it."""

    def operate(self, action: str, values: dict[str, Any]) -> None:
        """Do what the operator was asked to."""
        raise ValueError(f"this bench has no action {action}")


class Session:
    """One client's connection."""

    waiting = False  # while true, `feed(b"")` may yet give a reply

    def feed(self, data: bytes) -> bytes:
        """Take bytes, and give those sent back."""
        raise NotImplementedError

    def device_clear(self) -> None:
        """On transports that have one."""

    def close(self) -> None:
        """The client has gone."""


class Line:
    """What lies between a twin and its clients. This one is perfect."""

    def carry(self, open_session: Callable[[], Session]) -> Session:
        return open_session()

    def answer(self, respond: Callable[[], tuple[int, bytes]]) -> tuple[int, bytes]:
        return respond()


class StreamTwin(Twin):
    transports: tuple[str, ...] = ("serial",)  # the first is the default
    line = Line()

    def connect(self, framed: bool = False) -> Session:
        """On a `framed` transport, each `feed` is a whole message."""
        return self.line.carry(lambda: self.open_session(framed))

    def open_session(self, framed: bool) -> Session:
        raise NotImplementedError


class WebTwin(Twin):
    line = Line()

    def request(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        """Raises `TimeoutError` if no reply will come, and `ConnectionError` if the connection breaks."""
        return self.line.answer(lambda: self.respond(method, path, body))

    def respond(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        raise NotImplementedError
