"""Checks of a job's arguments."""

from numbers import Integral, Real

from ..drivers.errors import InputError


def require(name: str, value: float, low: float, high: float, *, whole: bool = True) -> None:
    if not isinstance(value, Integral if whole else Real):
        raise InputError(f"{name} must be a {'whole ' * whole}number, not {value!r}")
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}")


def require_choice(name: str, value: str, *known: str) -> None:
    if value not in known:
        raise InputError(f"{name} must be {' or '.join(known)}, not {value}")
