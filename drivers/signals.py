"""Ctrl-C and termination, while outputs may be live."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

# A closed terminal sends SIGHUP, and Ctrl-Break on Windows sends SIGBREAK.
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_SAME_REQUEST_S = 1.0


@contextmanager
def _handling(numbers: list[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    # One that is ignored, as under nohup, stays so.
    previous = {n: signal.signal(n, handler) for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def orderly_termination() -> AbstractContextManager[None]:
    """Turn termination into an exception, so that clean-up runs. A second signal cannot overtake the first."""
    last = -math.inf

    def stop(number: int, frame: object) -> None:
        nonlocal last
        if time.monotonic() - last > _SAME_REQUEST_S:
            last = time.monotonic()
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler  # a program's own handler stays
    return _handling([*_TERMINATING, *[signal.SIGINT] * ours], stop)


def uninterrupted() -> AbstractContextManager[None]:
    """For shutdown itself, which a second Ctrl-C must not cut short."""
    return _handling([signal.SIGINT, *_TERMINATING], lambda number, frame: None)
