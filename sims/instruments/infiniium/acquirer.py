"""When acquisitions happen: run, single and digitise, triggers, and the flags that tell of them."""

import math

import numpy as np

from ...ports import Probes, Surroundings
from . import front_end
from .front_end import Record, Settings, Shots

_ARMING_SHARE = 0.2  # of a capture's latency; a burst that comes sooner is missed


class Acquirer:
    """`state` is RUN, STOP, SING or DIG. A running scope takes its data only when they are asked for."""

    def __init__(self, surroundings: Surroundings, probes: Probes, values: Settings) -> None:
        self._clock, self._noise, self._latencies = surroundings.clock, surroundings.noise, surroundings.latencies
        self._probes, self._values = probes, values
        self._records: dict[int, Record] = {}
        self.flags: set[str] = set()
        self.start("RUN")

    def start(self, state: str) -> None:
        self.state = state
        self._armed_at = self._clock.now() + _ARMING_SHARE * self._latencies.scope_capture_s
        self._armed = False
        self._began_s = math.inf  # since when triggers have been coming
        self._edge_s: float | None = None
        self._bursts: list[Shots] = []
        self._coming: dict[int, Record] = {}
        self.catch_up()

    def stop(self) -> None:
        self._collect()
        self.state = "STOP"

    def erase(self) -> None:
        self._records = {}
        if self.state == "RUN":
            self.start("RUN")

    def averages_reached(self, source: str) -> int:
        """Averaging carries on from what is on the display, until that is cleared."""
        channel = int(source[-1]) if source.startswith("CHAN") else 0
        held = self._records[channel].averages if channel in self._records else 0
        running = self.state == "RUN" and self._values.get(f"shown{channel}")
        return min(held + self._taken(), self._averages()) if running else held

    def status(self) -> str:
        if self.state == "STOP":
            return "ADONE"
        return "ARM" if self._began_s == math.inf else "ATRIG" if self._edge_s is None else "TRIG"

    def records(self) -> dict[int, Record]:
        if self.state == "RUN" and self._began_s < math.inf and not self._records:  # the first is on its way
            self._clock.sleep(self._began_s + self._duration_s(1) + 1e-6 - self._clock.now())
        self._collect()
        return self._records

    def catch_up(self) -> None:
        if self.state == "STOP":
            return
        now = self._clock.now()
        if not self._armed and now >= self._armed_at:
            self._armed = True
            self.flags.add("AER")
        if self._began_s == math.inf or self.state == "RUN":
            self._watch(now)
        if self.state == "RUN":
            if self._taken():
                self._announce()
        elif self._began_s < math.inf:
            due_s = self._began_s + self._duration_s(self._averages())
            if self.state == "DIG":
                self._clock.sleep(due_s - now)
            if self.state == "DIG" or now >= due_s:
                self._records, self.state = self._coming, "STOP"
                self._announce()

    def on_burst(self) -> None:
        """A signal that plays once gives one trigger."""
        now, edge_s = self._clock.now(), self._find_edge()
        waiting = self.state != "STOP" and self._began_s == math.inf
        if not waiting or now < self._armed_at or edge_s is None:
            return
        wanted, averaging = max(front_end.segments(self._values), self._averages()), self._averages() > 1
        self._bursts.append(front_end.look(self._values, self._probes, self._noise, now, edge_s, 1, 1))
        del self._bursts[:-wanted]
        if self.state != "RUN" and len(self._bursts) < wanted:
            return
        shots = _mean(self._bursts) if averaging else _join(self._bursts)
        records = front_end.convert(
            self._values, self._probes, self._noise, shots, len(self._bursts) if averaging else 1
        )
        self._edge_s = edge_s
        if self.state == "RUN":
            self._records = records
            self._announce()
        else:
            self._coming, self._began_s = records, now

    def _collect(self) -> None:
        if self.state == "RUN" and (averages := min(self._taken(), self._averages())):
            began_s = max(self._began_s, self._clock.now() - self._duration_s(averages))
            self._records = self._take(began_s, self._find_edge(), averages)

    def _watch(self, now: float) -> None:
        free = self._values["sweep"] == "AUTO"
        if free and self.state == "RUN" and self._began_s < math.inf:
            return
        edge_s = self._find_edge()
        if edge_s is None and not free:
            self._began_s = math.inf
        elif self._began_s == math.inf:
            self._began_s, self._edge_s, self._bursts = now, edge_s, []
            if self.state != "RUN":
                self._coming = self._take(now, edge_s, self._averages())

    def _find_edge(self) -> float | None:
        source = self._values["source"]
        level_v = self._values.get(f"level_{source}", 0.0)
        if self._values.get(f"input{source[-1]}", "DC50") != "DC50":  # an unterminated input sees twice the voltage
            level_v /= 2
        return self._probes.edge_s(source, level_v, self._values["slope"])

    def _averages(self) -> int:
        """:SINGle never averages."""
        averaging = self._values["averaging"] and self.state != "SING" and not front_end.segments(self._values)
        return int(self._values["averages"]) if averaging else 1

    def _duration_s(self, averages: int) -> float:
        return self._latencies.scope_capture_s + (averages - 1) * self._latencies.scope_average_s

    def _taken(self) -> int:
        """Acquisitions since triggers began to come."""
        spare_s = self._clock.now() - self._began_s - self._latencies.scope_capture_s
        return 0 if spare_s < 0 else 1 + int(spare_s / max(self._latencies.scope_average_s, 1e-9))

    def _take(self, at_s: float, edge_s: float | None, averages: int) -> dict[int, Record]:
        rows = max(front_end.segments(self._values), 1)
        shots = front_end.look(self._values, self._probes, self._noise, at_s, edge_s, rows, averages)
        return front_end.convert(self._values, self._probes, self._noise, shots, averages)

    def _announce(self) -> None:
        self.flags |= {"ADER", "PDER", "ATER" if self._edge_s is None else "TER"}


def _join(bursts: list[Shots]) -> Shots:
    volts = {n: np.concatenate([burst.volts[n] for burst in bursts]) for n in bursts[0].volts}
    return Shots(volts, np.concatenate([b.start_s for b in bursts]), np.concatenate([b.triggered_s for b in bursts]))


def _mean(bursts: list[Shots]) -> Shots:
    every = _join(bursts)
    volts = {n: rows.mean(axis=0, keepdims=True) for n, rows in every.volts.items()}
    return Shots(volts, every.start_s.mean(keepdims=True), every.triggered_s[:1])
