"""How far a run's stage has come, left in its journal for other processes to see."""

import time

from .journal import Journal

_EVERY_S = 0.5


class Pace:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._label = journal, ""
        self._total = self._done = self._recalled = 0
        self._began = self._noted = time.monotonic()

    def stage(self, label: str, steps: int) -> None:
        self._label, self._total, self._done, self._recalled = label, steps, 0, 0
        self._began = time.monotonic()
        self._note(self._began)

    def advance(self, recalled: bool) -> None:
        now = time.monotonic()
        self._done += 1
        if recalled:  # a stored step says nothing about the speed of the others
            self._began, self._recalled = now, self._done
        if now - self._noted >= _EVERY_S:
            self._note(now)

    def _note(self, now: float) -> None:
        taken, left = self._done - self._recalled, self._total - self._done
        ends_at = time.time() + left * (now - self._began) / taken if taken and left >= 0 else None
        total = self._total and max(self._total, self._done)
        self._journal.note(progress={"stage": self._label, "done": self._done, "total": total, "ends_at": ends_at})
        self._noted = now
