"""Catches faults that leave each reading plausible, such as an open heater, by repeating a known measurement."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

from ..calibration import CalibrationError
from ..drivers.errors import BenchChanged, Drifted
from ..lab import Run

T = TypeVar("T")
Change = tuple[float, str]
CHECK = "check"  # the name of a guard's steps


def guarded(run: Run, *also: type[Exception]) -> AbstractContextManager[None]:
    """Within this, a failed check withdraws the steps since the last one that passed."""
    return run.provisional(BenchChanged, CalibrationError, Drifted, *also)


class Guard(Generic[T]):
    """Each check is compared with the one before, so that slow drift does not end a long run.

    `compare(before, now)` gives the change as a share of what noise cannot explain, and its words.
    A check is due every `every` steps.
    """

    def __init__(
        self, run: Run, probe: Callable[[], T], compare: Callable[[T, T], Change], first: T, every: int
    ) -> None:
        self._run, self._probe, self._compare, self._last, self._every = run, probe, compare, first, every
        self._checked_at = run.steps_done
        self.readings = 0

    def checkpoint(self, *, closing: bool = False) -> None:
        """Call this wherever a check would disturb nothing, and with `closing` after the last step."""
        run = self._run
        run.check_drift(lambda: self._look()[1])
        if run.steps_done - self._checked_at >= (1 if closing else self._every):
            began = run.steps_done
            self._last, complaint = self._look()
            if complaint and not any(self._checked_at <= step <= run.steps_done for step in run.drift_accepted_at):
                raise BenchChanged(complaint)
            self._checked_at, self.readings = run.steps_done, self.readings + run.steps_done - began
            run.trust()

    def _look(self) -> tuple[T, str]:
        """A change must be seen twice, so that one unlucky reading does not end a night's run."""
        for _ in range(2):
            try:
                now = self._probe()
            except CalibrationError as error:
                return self._last, str(error)
            size, complaint = self._compare(self._last, now)
            if size <= self._run.check_tolerance:
                return now, ""
        return now, complaint
