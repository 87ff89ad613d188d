"""Faults on a simulated bench, each begun and ended at its time."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .frequency_bench import FrequencyPhysics
from .instruments.mdl002 import MDL002Twin
from .lines import FaultyLine, Spoiler
from .ports import Physics, StreamTwin, Surroundings, WebTwin
from .radar_bench import RadarPhysics
from .settings import Fault

_REBOOT_S = 10.0  # how long a disconnect or a power cycle lasts, unless it says


@dataclass(eq=False)
class _Planned:
    fault: Fault
    begins_s: float
    ends_s: float
    active: bool = False
    spoiler: Spoiler | None = None


class Faults:
    def __init__(self, surroundings: Surroundings, physics: Physics, twins: dict[str, StreamTwin | WebTwin]) -> None:
        self._clock, self._physics, self._twins = surroundings.clock, physics, twins
        self._planned: list[_Planned] = []
        self._due_s = math.inf
        self._lock = threading.Lock()
        self._lines = {name: FaultyLine(surroundings.noise.stream(f"line {name}"), self.catch_up) for name in twins}
        for name, twin in twins.items():
            twin.line = self._lines[name]

    def concern(self, fault: Fault) -> bool:
        """Whether a fault is one of this bench's."""
        if fault.instrument is not None:
            return fault.instrument in self._twins
        if isinstance(self._physics, FrequencyPhysics):
            return fault.kind == "lost_lock" or (fault.kind == "dark_laser" and fault.channel is None)
        return isinstance(self._physics, RadarPhysics) and fault.kind != "lost_lock"

    def add(self, fault: Fault) -> None:
        """Its `at_s` counts from now."""
        if not self.concern(fault):
            raise ValueError(
                f"this bench cannot have {fault.kind}" + f" on {fault.instrument}" * bool(fault.instrument)
            )
        if fault.kind == "stuck" and not isinstance(self._twins[str(fault.instrument)], MDL002Twin):
            raise ValueError(f"only a motorised delay line can be stuck, and {fault.instrument} is not one")
        if isinstance(self._physics, RadarPhysics):
            banks, rings = self._physics.chip.connected.shape
            other_bank, other_ring = fault.other or (0, 0)
            if (
                max(fault.bank or 0, other_bank) >= banks
                or max(fault.ring or 0, other_ring, fault.channel or 0) >= rings
            ):
                raise ValueError(f"the chip has banks 0 to {banks - 1}, and rings and channels 0 to {rings - 1}")
        usual_s = _REBOOT_S if fault.kind in ("disconnect", "power_cycle") else math.inf
        begins_s = self._clock.now() + fault.at_s
        with self._lock:
            self._planned.append(
                _Planned(fault, begins_s, begins_s + (usual_s if fault.for_s is None else fault.for_s))
            )
            self._due_s = -math.inf
        self.catch_up()

    def repair(self) -> None:
        """End those under way, and cancel the rest."""
        with self._lock:
            self._planned = [planned for planned in self._planned if planned.active]
            for planned in self._planned:
                planned.ends_s = self._due_s = -math.inf
        self.catch_up()

    def catch_up(self) -> None:
        """Anything that could see a fault passes a line first, so faults need no timer."""
        if self._due_s == math.inf or self._clock.now() < self._due_s:
            return
        effects: list[Callable[[], None]] = []
        with self._lock:
            now = self._clock.now()
            for planned in self._planned:
                if not planned.active and now >= planned.begins_s:
                    planned.active = True
                    effects += self._begin(planned)
            self._follow()  # also those that end at once, since they can leave a mark
            for planned in [planned for planned in self._planned if planned.active and now >= planned.ends_s]:
                self._planned.remove(planned)
                self._end(planned)
            self._follow()
            self._due_s = min((p.ends_s if p.active else p.begins_s for p in self._planned), default=math.inf)
        for effect in effects:
            effect()

    def _begin(self, planned: _Planned) -> list[Callable[[], None]]:
        fault, name = planned.fault, str(planned.fault.instrument)
        if fault.kind in ("disconnect", "power_cycle"):
            self._lines[name].outages += 1
            self._lines[name].breaks += 1
        elif fault.kind in ("late", "lost", "truncated", "garbled"):
            planned.spoiler = Spoiler(fault.kind, fault.count or (1 if fault.for_s is None else math.inf))
            self._lines[name].spoilers.append(planned.spoiler)
        return [self._twins[name].power_cycle] if fault.kind == "power_cycle" else []

    def _end(self, planned: _Planned) -> None:
        name = str(planned.fault.instrument)
        if planned.spoiler:
            self._lines[name].spoilers.remove(planned.spoiler)
        elif planned.fault.kind in ("disconnect", "power_cycle"):
            self._lines[name].outages -= 1

    def _follow(self) -> None:
        """Bring the physics in line with the faults under way."""

        def active(kind: str) -> list[Fault]:
            return [planned.fault for planned in self._planned if planned.active and planned.fault.kind == kind]

        physics = self._physics
        if isinstance(physics, FrequencyPhysics):
            physics.lit = not active("dark_laser")
            physics.hold_lock(not active("lost_lock"))
        if not isinstance(physics, RadarPhysics):
            return
        chip, dark = physics.chip, [fault.channel for fault in active("dark_laser")]
        physics.darken([n for n in range(chip.channels_nm.size) if n in dark or None in dark])
        chip.warmer_k = sum(fault.kelvin or 0 for fault in active("warm"))
        before = chip.connected.tolist(), chip.leads.tolist()
        chip.connected[:], chip.leads[:] = True, np.arange(chip.leads.size).reshape(chip.leads.shape)
        for fault in active("open_heater"):
            chip.connected[fault.bank, fault.ring] = False
        for fault in active("swapped_heaters"):
            one, other = (fault.bank, fault.ring), fault.other
            chip.leads[one], chip.leads[other] = chip.leads[other], chip.leads[one]
        if before != (chip.connected.tolist(), chip.leads.tolist()):
            chip.reheat(self._clock.now())
        for name, twin in self._twins.items():
            if isinstance(twin, MDL002Twin):
                twin.stick(any(fault.instrument == name for fault in active("stuck")))
