"""The commands that touch instruments without making a run."""

from contextlib import closing
from dataclasses import asdict
from typing import Any

from ..drivers.claims import overriding
from ..drivers.errors import InputError, InstrumentError, LightloopError
from ..drivers.signals import orderly_termination
from ..lab import Lab
from ..lab.config_instruments import OwnConfig
from ..lab.own_code import find_driver, has_safe_state
from .first_contact import exercise
from .remedies import remedy


def check(lab: Lab) -> dict[str, Any]:
    """Connect to every instrument, and try what the procedures will ask of it. No output is turned on."""
    instruments = {}
    for kind, bench in lab.config.benches.items():
        with orderly_termination(), closing(lab.connect(kind)) as station:
            for name, item in lab.config.instruments_of(kind).items():
                entry: dict[str, Any] = {"driver": item.driver, "bench": kind, "simulated": station.simulated}
                entry["address"] = lab.config.addresses_of(kind).get(name, "the operator")
                if failure := station.failures.get(name):
                    entry |= {"ok": False, "checks": [], "error": str(failure), "remedy": remedy(item, failure)}
                else:
                    found = station.instruments[name]
                    entry |= {"address": found.address, **asdict(found.identity), **exercise(bench, item, found)}
                instruments[name] = entry
    return {"instruments": instruments, "ok": all(entry["ok"] for entry in instruments.values())} | lab.traffic()


def make_safe(lab: Lab) -> dict[str, Any]:
    """Zero the heaters, turn the AWGs' signal outputs off, and make a user's own instruments safe.

    A program that holds them is stopped. Raises only after trying them all.
    """
    done: list[str] = []
    problems: list[str] = []
    simulated = False
    for kind in lab.config.benches:
        roles = lab.config.roles_of(kind).items()
        live = [role for role, name in roles if role in ("awg", "evs") or _may_be_live(lab, name)]
        try:
            with overriding(), closing(lab.connect(kind, live)) as station:
                problems += map(str, station.failures.values())
                simulated |= station.simulated
                station.make_safe()
                done += station.instruments
        except LightloopError as error:  # one bench's broken twin must not keep the other from being made safe
            problems.append(str(error))
    if problems:
        raise InstrumentError("not every output is known to be off:\n" + "\n".join(problems))
    return {"safe": done, "simulated": simulated} | lab.traffic()


def _may_be_live(lab: Lab, name: str) -> bool:
    item = lab.config.instruments[name]
    try:
        return isinstance(item, OwnConfig) and has_safe_state(find_driver(name, item, lab.path.parent))
    except InputError:  # connecting will report it
        return True
