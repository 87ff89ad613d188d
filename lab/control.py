"""The side door of a simulated bench, in this process or served."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..drivers.clock import WallClock
from ..drivers.errors import LightloopError, LinkError
from ..drivers.links import HttpLink
from ..physics.units import Array
from .operator import Request

_OPERATOR_TIMEOUT_S = 600.0


class TwinControl:
    def __init__(self, link: HttpLink) -> None:
        self.link = link

    def operate(self, request: Request) -> None:
        self.call("/operate", action=request.action, values=request.values)

    def inject(self, kind: str, **fault: Any) -> None:
        """Plan a fault, with the keys of `simulation.faults`. Its `at_s` counts from now."""
        self.call("/inject", kind=kind, **fault)

    def repair(self) -> None:
        """End the faults that are under way, and cancel the rest."""
        self.call("/repair")

    def true_weights(self, times_s: Sequence[float], sideband_ghz: float = 0.0) -> Array:
        """Hidden state, as (times, banks, channels). Procedures must not see it."""
        return np.array(self.call("/true_weights", times_s=list(times_s), sideband_ghz=sideband_ghz)["weights"])

    def true_delays_ps(self) -> Array:
        return np.array(self.call("/true_delays")["delays_ps"])

    def floor_weights(self, volts: Array) -> Array:
        """For voltages as (vectors, banks, rings): what a perfect model would mean by them, and what it would get."""
        return np.array(self.call("/floor_weights", volts=volts.tolist())["weights"])

    def call(self, path: str, **request: Any) -> dict[str, Any]:
        try:
            status, reply = self.link.request("POST", path, json.dumps(request).encode(), _OPERATOR_TIMEOUT_S)
        except LinkError as error:
            raise LightloopError(f"the twins' server at {self.link.address} has gone: {error}") from error
        if status != 200:
            raise LightloopError(f"the twins refused {path}: {reply.decode(errors='replace')}")
        return dict(json.loads(reply))


class ServedClock(WallClock):
    """Follows served twins that run faster than real time. Repeats stay in real time, as the host's do."""

    def __init__(self, control: TwinControl) -> None:
        self._control = control
        self._speed = float(control.call("/clock")["speed"])

    def now(self) -> float:
        return float(self._control.call("/clock")["time_s"])  # a local copy's error would grow with the speed

    def sleep(self, seconds: float) -> None:
        super().sleep(seconds / self._speed)
