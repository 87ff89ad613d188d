"""Tries a measurement again after a passing fault, with ever longer waits."""

from collections.abc import Callable
from typing import TypeVar

from ..drivers.errors import InstrumentError, SwitchedOff

T = TypeVar("T")
_LONGEST_WAIT_S = 30.0


def retried(
    error: InstrumentError, again: Callable[[], T], wait: Callable[[InstrumentError, float], None], for_s: float
) -> T:
    """After `error`, until the waits add up to `for_s`."""
    errors, waited_s = [error], 0.0
    while not isinstance(errors[-1], SwitchedOff):
        if waited_s >= for_s:
            raise _summed_up(errors) from None
        wait_s = min(2.0 ** min(len(errors) - 2, 10), _LONGEST_WAIT_S, for_s - waited_s)
        wait(errors[-1], wait_s)
        waited_s += wait_s
        try:
            return again()
        except InstrumentError as later:
            errors.append(later)
    raise errors[-1]


def _summed_up(errors: list[InstrumentError]) -> InstrumentError:
    """The most frequent fault of a step's tries. It names the others too, since any of them may be the lasting one."""
    by_source: dict[object, list[InstrumentError]] = {}
    for error in reversed(errors):
        instrument, named, _ = str(error).partition(":")
        by_source.setdefault(instrument if named else type(error), []).append(error)
    first, *others = (each[0] for each in sorted(by_source.values(), key=len, reverse=True))
    if others:
        first.args = (f"{first}. Other tries met with: {'; '.join(map(str, others))}",)
    return first
