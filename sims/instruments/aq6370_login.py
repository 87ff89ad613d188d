"""The AQ6370's socket: one client at a time, behind a login."""

import re
import threading
from collections.abc import Callable

from ..ports import Session

_OPEN = re.compile(rb'\s*open\s+"([^"]*)"\s*', re.IGNORECASE)
_CLOSE = re.compile(rb"(?:^|\n)close\r?\n", re.IGNORECASE)
_LEAVING_S = 0.5  # for the server to notice that the last client has gone


class Doorway:
    """`account` is the user and password. `anonymous` is let in too, with any password."""

    def __init__(self, open_session: Callable[[], Session]) -> None:
        self.account = ("anonymous", "")
        self.open_session, self.occupied = open_session, threading.Lock()

    def admit(self) -> Session:
        if not self.occupied.acquire(timeout=_LEAVING_S):
            raise ConnectionResetError("the instrument closed the connection")
        return _Visit(self)


class _Visit(Session):
    def __init__(self, doorway: Doorway) -> None:
        self._doorway, self._here = doorway, True
        self._user: str | None = None
        self._session: Session | None = None
        self._pending = b""

    def feed(self, data: bytes) -> bytes:
        replies = b""
        while self._session is None:
            line, newline, data = (self._pending + data).partition(b"\n")
            self._pending = b"" if newline else line[:1000]
            if not newline:
                return replies
            replies += self._log_in(line.removesuffix(b"\r"))
        if leaving := _CLOSE.search(data):
            self._session.feed(data[: leaving.start()] + b"\n")
            raise ConnectionResetError("the instrument closed the connection")
        return replies + self._session.feed(data)

    def close(self) -> None:
        if self._here:
            self._here = False
            self._doorway.occupied.release()

    def _log_in(self, line: bytes) -> bytes:
        if self._user is None and (match := _OPEN.fullmatch(line)):
            self._user = match[1].decode("latin-1")
            return b"AUTHENTICATE CRAM-MD5.\r\n"
        if self._user != "anonymous" and (self._user, line.decode("latin-1")) != self._doorway.account:
            raise ConnectionResetError("the instrument closed the connection")
        self._session = self._doorway.open_session()
        return b"READY\r\n"  # as the manual's text and PyMeasure have it; units that say `ready` are reported too
