"""Ctrl-C and termination, while a bench is open."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

# A closed terminal sends SIGHUP, and Ctrl-Break on Windows sends SIGBREAK.
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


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


def _exit(number: int, frame: object) -> None:
    raise SystemExit(128 + number)


def orderly_termination() -> AbstractContextManager[None]:
    """Turn termination into an exception, so that clean-up runs."""
    return _handling(_TERMINATING, _exit)


def uninterrupted() -> AbstractContextManager[None]:
    """For shutdown itself, which a second Ctrl-C must not cut short."""
    return _handling([signal.SIGINT, *_TERMINATING], lambda number, frame: None)
