"""Serves a lab's twins on loopback, for other processes and other clients."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ..drivers.clock import WallClock
from ..drivers.errors import InputError
from ..sims.clocks import ScaledClock
from ..sims.servers import TRANSPORTS, TwinServer
from .lab import Lab
from .twins import build_twins, plan_faults


@contextmanager
def serve_twins(lab: Lab, speed: float = 1.0, transport: str = "socket") -> Iterator[dict[str, Any]]:
    """Gives each instrument's driver and address, and each bench's control address.

    SCPI instruments are served over `transport` if they have it, and otherwise on a socket.
    """
    if transport not in TRANSPORTS:
        raise InputError(f"the transport must be one of {', '.join(TRANSPORTS)}, not {transport}")
    if not (speed > 0 and math.isfinite(speed)):
        raise InputError(f"the speed must be above 0, not {speed:g}")
    instruments, controls = {}, {}
    with ExitStack() as stack:
        for kind in lab.config.benches:
            control = TwinServer()
            bench = build_twins(lab.config, kind, lab.sim_seed, ScaledClock(speed), control.port, lab.path.parent)
            plan_faults(lab.config, bench)
            controls[kind] = control.start(bench)
            stack.callback(control.stop)
            stack.callback(WallClock().every(bench.TICK_S, bench.tick))
            stack.callback(WallClock().every(0.05, bench.faults.catch_up))
            for name, twin in bench.twins.items():
                server = TwinServer()
                address = server.start(twin, transport)
                instruments[name] = {"driver": lab.config.instruments[name].driver, "address": address}
                stack.callback(server.stop)
        yield {"instruments": instruments, "control": controls, "simulated": True}
