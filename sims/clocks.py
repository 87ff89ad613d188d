"""The twins' time: virtual in process, and real (or faster) when served."""

import math
import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

T = TypeVar("T")


class TwinClock(Protocol):
    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


@dataclass(eq=False)
class _Timer:
    due: float
    period: float
    action: Callable[[], None]


class VirtualClock:
    """Moves only when someone waits."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._now = start_s
        self._timers: list[_Timer] = []
        self._next_due = math.inf

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        end = self._now + max(seconds, 0.0)
        while self._next_due <= end:
            timer = min(self._timers, key=lambda timer: timer.due)
            self._now = max(self._now, timer.due)
            timer.due = self._now + timer.period
            self._next_due = math.inf  # an action may wait too, without running the others
            try:
                timer.action()
            finally:
                self._reschedule()
        self._now = max(self._now, end)

    def every(self, seconds: float, action: Callable[[], None]) -> Callable[[], None]:
        timer = _Timer(self._now + seconds, seconds, action)
        self._timers.append(timer)
        self._reschedule()

        def cancel() -> None:
            self._timers.remove(timer)
            self._reschedule()

        return cancel

    def _reschedule(self) -> None:
        self._next_due = min((timer.due for timer in self._timers), default=math.inf)


class ScaledClock:
    """Real time, `speed` times as fast."""

    def __init__(self, speed: float = 1.0, start_s: float = 0.0) -> None:
        self.speed = speed
        self._origin = time.perf_counter() - start_s / speed

    def now(self) -> float:
        return (time.perf_counter() - self._origin) * self.speed

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0) / self.speed)


class Timeline(Generic[T]):
    """A value's recent history, for instruments that report on a moment already past."""

    def __init__(self, initial: T, keep: int) -> None:
        self._entries = [(-math.inf, initial)]
        self._keep = keep

    def set(self, time_s: float, value: T) -> None:
        """From `time_s` on. This replaces whatever was planned for later."""
        entries = self._entries
        while entries[-1][0] >= time_s:
            entries.pop()
        entries.append((time_s, value))
        if len(entries) > 2 * self._keep:
            self._entries = entries[-self._keep :]

    def since(self, time_s: float) -> tuple[float, T]:
        """When the value that holds at `time_s` was set, and that value."""
        entries = self._entries
        return entries[max(bisect_right(entries, time_s, key=lambda entry: entry[0]) - 1, 0)]

    def at(self, time_s: float) -> T:
        return self.since(time_s)[1]
