"""A simulated bench: its twins, and the side door for the operator, the clock and true values."""

import json
from typing import Any

import numpy as np

from .clocks import ScaledClock
from .faults import Faults
from .instruments.evs import EvsTwin
from .ports import Physics, StreamTwin, Surroundings, Twin, WebTwin
from .radar_bench import RadarPhysics
from .settings import Fault


class TwinBench(WebTwin):
    """As a `WebTwin`, it is the control address: it takes JSON by POST."""

    TICK_S = 1.0

    def __init__(self, surroundings: Surroundings, physics: Physics, twins: dict[str, StreamTwin | WebTwin]) -> None:
        self.surroundings, self.physics, self.twins = surroundings, physics, twins
        self.faults = Faults(surroundings, physics, twins)

    def tick(self, elapsed_s: float = TICK_S) -> None:
        """Call this every `TICK_S` of the host's time, for firmware that watches the host."""
        for twin in self.twins.values():
            if isinstance(twin, EvsTwin):
                twin.tick(elapsed_s)

    def parts(self) -> dict[str, Twin]:
        """All that has a state, in the order in which to restore it."""
        return {"physics": self.physics} | {f"twin {name}": twin for name, twin in self.twins.items()}

    def respond(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        try:
            return 200, json.dumps(self._control(path, json.loads(body))).encode()
        except (ValueError, LookupError, TypeError) as error:
            return 400, str(error).encode()

    def _control(self, path: str, request: dict[str, Any]) -> dict[str, Any]:
        clock = self.surroundings.clock
        if path == "/clock":
            return {"time_s": clock.now(), "speed": clock.speed if isinstance(clock, ScaledClock) else None}
        if path == "/inject":
            self.faults.add(Fault(**request))
            return {}
        if path == "/repair":
            self.faults.repair()
            return {}
        if path == "/operate":
            clock.sleep(self.surroundings.latencies.operator_s)
            self.physics.operate(request["action"], request["values"])
            return {}
        if path == "/true_weights" and isinstance(self.physics, RadarPhysics):
            weights = [self.physics.true_weights(time_s, request["sideband_ghz"]) for time_s in request["times_s"]]
            return {"weights": [matrix.tolist() for matrix in weights]}
        if path == "/true_delays" and isinstance(self.physics, RadarPhysics):
            return {"delays_ps": self.physics.true_delays_ps().tolist()}
        if path == "/floor_weights" and isinstance(self.physics, RadarPhysics):
            evs = next((twin for twin in self.twins.values() if isinstance(twin, EvsTwin)), None)
            return {"weights": self.physics.floor_weights(np.array(request["volts"], float), evs).tolist()}
        raise ValueError(f"this bench has no {path}")
