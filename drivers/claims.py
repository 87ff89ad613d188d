"""One process at a time for each instrument. The system frees a claim when its process dies."""

import getpass
import hashlib
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import InUse, TakenOver

_LOOK_EVERY_S = 0.1
_YIELD_S = 1.0  # how long a holder gets to let go, before it is passed over
_overriding = ContextVar("overriding", default=False)
_holds: dict[str, "_Hold"] = {}
_guard = threading.RLock()


@contextmanager
def overriding() -> Iterator[None]:
    """Within this, a claim stops the holder instead of failing. It is for making a bench safe."""
    token = _overriding.set(True)
    try:
        yield
    finally:
        _overriding.reset(token)


def is_overriding() -> bool:
    return _overriding.get()


class _Hold:
    """This process's lock on one thing, shared by its drivers: a notebook may open it again without closing."""

    def __init__(self, key: str, label: str) -> None:
        folder = Path(tempfile.gettempdir()) / f"lightloop-{getpass.getuser()}"
        base = folder / hashlib.sha256(key.encode()).hexdigest()[:24]
        self._who, self._stop = base.with_suffix(".who"), base.with_suffix(".stop")
        self.lock = FileLock(base.with_suffix(".lock"), thread_local=False)
        self.users, self.known_stopped = 0, False
        self.sure_until = time.monotonic() + _LOOK_EVERY_S
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            self._acquire(label)
        except OSError:  # neither a frozen holder nor a full disk may keep a bench from being made safe
            if not is_overriding():
                raise

    def stopped(self) -> bool:
        if self.lock.is_locked and (now := time.monotonic()) > self.sure_until:
            self.sure_until, self.known_stopped = now + _LOOK_EVERY_S, self._stop.exists()
        return self.known_stopped

    def surrender(self) -> None:
        """To another part of this process."""
        self.lock.release()
        self.known_stopped = True
        time.sleep(_YIELD_S / 2)

    def _acquire(self, label: str) -> None:
        try:
            self.lock.acquire(timeout=0)
        except Timeout:
            if not is_overriding():
                raise InUse(f"{label} is in use by {self._holder()}") from None
            self._stop.touch()
            self.lock.acquire(timeout=_YIELD_S)
        self._stop.unlink(missing_ok=True)
        program = " ".join([Path(sys.argv[0]).name, *(word for word in sys.argv[1:3] if word.isalpha())])
        with suppress(OSError):
            who = f"process {os.getpid()} ({program}, since {datetime.now():%Y-%m-%d %H:%M:%S})"
            self._who.unlink(missing_ok=True)  # writing over it would wait for the disk
            self._who.write_text(who, encoding="utf-8")

    def _holder(self) -> str:
        with suppress(OSError):
            return self._who.read_text(encoding="utf-8") or "another process"
        return "another process"


class Claim:
    """`key` is what is claimed, and `label` how errors name it."""

    def __init__(self, key: str, label: str) -> None:
        self._key, self._label = key, label
        self._hold: _Hold | None = None
        self.lost = False

    def keep(self) -> None:
        """Take it unless this has it already, and raise if `lightloop safe` has taken it."""
        if (hold := self._hold) and time.monotonic() < hold.sure_until and not (hold.known_stopped or self.lost):
            return
        if hold is None and not self.lost:
            with _guard:
                if is_overriding() and self._key in _holds:
                    _holds[self._key].surrender()
                if self._key not in _holds or _holds[self._key].stopped():
                    _holds[self._key] = _Hold(self._key, self._label)
                self._hold = _holds[self._key]
                self._hold.users += 1
        if self.is_lost():
            raise TakenOver(f"{self._label} was taken over by `lightloop safe`")

    def is_lost(self) -> bool:
        hold = self._hold
        self.lost = self.lost or bool(hold and hold.stopped())
        return self.lost

    def __del__(self) -> None:
        self.release()

    def release(self) -> None:
        with _guard:
            hold, self._hold = self._hold, None
            if hold:
                hold.users -= 1
                if not hold.users:
                    hold.lock.release()
                    if _holds.get(self._key) is hold:
                        del _holds[self._key]
