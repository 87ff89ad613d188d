"""Catches faults that leave each reading plausible, such as an open heater, by repeating a known measurement."""

import operator
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Generic, TypeVar

from ..calibration import CalibrationError
from ..drivers.errors import BenchChanged, Drifted
from ..lab import Run

T = TypeVar("T")
Change = tuple[float, str]
CHECK = "check"  # the name of a guard's steps


def guarded(run: Run, *also: type[Exception]) -> AbstractContextManager[None]:
    """Within this, a failed check withdraws the steps since the last one that passed."""
    return run.provisional(BenchChanged, CalibrationError, *also)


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

    def checkpoint(self, *, closing: bool = False) -> bool:
        """Call this wherever a check would disturb nothing, and with `closing` after the last step.

        Tells whether it made one.
        """
        run, before = self._run, self._checked_at
        self._check_drift()
        if run.steps_done in run.drift_accepted_at:
            self._passed(self._read())
        elif run.steps_done - self._checked_at >= (1 if closing else self._every):
            now, complaint = self._look()
            if complaint:
                raise BenchChanged(complaint)
            self._passed(now)
        if closing:  # the next guard will have nothing from before the pause
            self._check_drift()
        return self._checked_at != before

    def _check_drift(self) -> None:
        try:
            self._run.check_drift(lambda: self._look()[1], self._checked_at)
        except Drifted as error:  # it may have begun before the pause; the reference stays, for the next try
            self._run.withdraw(self._checked_at, error)
            raise

    def _passed(self, now: T) -> None:
        self._last, self._checked_at = now, self._run.steps_done
        self._run.trust()

    def _read(self) -> T:
        began, now = self._run.steps_done, self._probe()
        self.readings += self._run.steps_done - began
        return now

    def _look(self) -> tuple[T, str]:
        """A change must be seen twice, so that one unlucky reading does not end a night's run."""
        for _ in range(2):
            try:
                now = self._read()
            except CalibrationError as error:
                return self._last, str(error)
            size, complaint = self._compare(self._last, now)
            # A step, so that a resume under another tolerance does not judge the past again.
            if self._run.step("verdict", partial(operator.le, float(size), self._run.check_tolerance)):
                return now, ""
        return now, complaint
