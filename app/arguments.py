"""Checks of a job's arguments."""

from ..drivers.errors import InputError


def require(name: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low} to {high:,}, not {value}")


def require_choice(name: str, value: str, *known: str) -> None:
    if value not in known:
        raise InputError(f"{name} must be {' or '.join(known)}, not {value}")
