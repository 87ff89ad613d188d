"""A simulated bench: its twins, and the side door for the operator, the clock and true values."""

import json
from typing import Any

from .clocks import ScaledClock
from .frequency_bench import FrequencyPhysics
from .instruments.evs import EvsTwin
from .ports import StreamTwin, Surroundings, WebTwin
from .radar_bench import RadarPhysics


class TwinBench(WebTwin):
    """As a `WebTwin`, it is the control address: POST JSON to /clock, /operate or /true_weights."""

    TICK_S = 1.0

    def __init__(
        self,
        surroundings: Surroundings,
        physics: RadarPhysics | FrequencyPhysics,
        twins: dict[str, StreamTwin | WebTwin],
    ) -> None:
        self.surroundings, self.physics, self.twins = surroundings, physics, twins

    def tick(self) -> None:
        """Call this every `TICK_S` of the host's time, for firmware that watches the host."""
        for twin in self.twins.values():
            if isinstance(twin, EvsTwin):
                twin.tick(self.TICK_S)

    def state(self) -> dict[str, Any]:
        twins = {name: twin.state() for name, twin in self.twins.items()}
        return {"time_s": self.surroundings.clock.now(), "physics": self.physics.state(), "twins": twins}

    def restore(self, state: dict[str, Any]) -> None:
        self.physics.restore(state["physics"])
        for name, twin in self.twins.items():
            twin.restore(state["twins"][name])

    def request(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        try:
            return 200, json.dumps(self._control(path, json.loads(body))).encode()
        except (ValueError, LookupError, TypeError) as error:
            return 400, str(error).encode()

    def _control(self, path: str, request: dict[str, Any]) -> dict[str, Any]:
        clock = self.surroundings.clock
        if path == "/clock":
            return {"time_s": clock.now(), "speed": clock.speed if isinstance(clock, ScaledClock) else None}
        if path == "/operate":
            clock.sleep(self.surroundings.latencies.operator_s)
            self.physics.operate(request["action"], request["values"])
            return {}
        if path == "/true_weights" and isinstance(self.physics, RadarPhysics):
            weights = [self.physics.true_weights(time_s, request["sideband_ghz"]) for time_s in request["times_s"]]
            return {"weights": [matrix.tolist() for matrix in weights]}
        raise ValueError(f"this bench has no {path}")
