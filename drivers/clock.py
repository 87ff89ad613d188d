"""Time is passed in, so that a simulated hour can take a millisecond."""

import math
import threading
import time
from collections.abc import Callable
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds from any fixed origin."""

    def sleep(self, seconds: float) -> None: ...

    def every(self, seconds: float, action: Callable[[], None]) -> Callable[[], None]:
        """Repeat an action in the background, until the returned function is called."""


class WallClock:
    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0))

    def every(self, seconds: float, action: Callable[[], None]) -> Callable[[], None]:
        stopped = threading.Event()

        def repeat() -> None:
            while not stopped.wait(seconds):
                action()

        threading.Thread(target=repeat, daemon=True).start()
        return stopped.set


class InstantClock:
    """For replays: a wait takes no time, and nothing repeats."""

    def __init__(self) -> None:
        self._now = 0.0

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        self._now += max(seconds, 0.0)

    def every(self, seconds: float, action: Callable[[], None]) -> Callable[[], None]:
        return lambda: None


def wait_until(clock: Clock, ready: Callable[[], bool], timeout_s: float, poll_s: float) -> bool:
    """Poll until `ready`, or give False after at least `timeout_s`.

    Polls are counted, so that a slow link on a fast clock cannot use up the time.
    """
    for _ in range(math.ceil(timeout_s / poll_s)):
        if ready():
            return True
        clock.sleep(poll_s)
    return ready()
