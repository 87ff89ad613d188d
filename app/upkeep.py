"""The commands that touch instruments without making a run."""

from contextlib import closing
from dataclasses import asdict
from typing import Any

from ..drivers.errors import InstrumentError
from ..lab import Lab


def check(lab: Lab) -> dict[str, Any]:
    """Connect to every instrument and identify it. No output changes."""
    instruments = {}
    for kind in lab.config.benches:
        with closing(lab.connect(kind)) as station:
            for name, item in lab.config.instruments_of(kind).items():
                entry = {"driver": item.driver, "bench": kind, "simulated": station.control is not None}
                if name in station.failures:
                    instruments[name] = entry | {"ok": False, "error": str(station.failures[name])}
                else:
                    found = station.instruments[name]
                    instruments[name] = entry | {"ok": True, "address": found.address, **asdict(found.identity)}
    return {"instruments": instruments, "ok": all(entry["ok"] for entry in instruments.values())}


def make_safe(lab: Lab) -> dict[str, Any]:
    """Zero the heaters and turn the AWGs' signal outputs off. Raises only after trying them all."""
    done: list[str] = []
    problems: list[str] = []
    simulated = False
    for kind in lab.config.benches:
        with closing(lab.connect(kind, roles=("awg", "evs"))) as station:
            problems += map(str, station.failures.values())
            simulated |= station.control is not None
            try:
                station.make_safe()
                done += station.instruments
            except InstrumentError as error:
                problems.append(str(error))
    if problems:
        raise InstrumentError("not every output is known to be off:\n" + "\n".join(problems))
    return {"safe": done, "simulated": simulated}
