"""Wire traffic, saved as it happens: one JSON object on each line. docs/formats.md describes it."""

import base64
import json
import re
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, overload

from ..errors import InputError, LinkError, LinkTimeout
from .http import HttpLink
from .stream import StreamLink

FORMAT_VERSION = 1
_READABLE = re.compile(rb"[ -~\t\r\n]{0,2000}")
_Note = Callable[..., None]


def pack(data: bytes | memoryview) -> dict[str, str]:
    if _READABLE.fullmatch(data):
        return {"text": bytes(data).decode()}
    return {"zlib": base64.b64encode(zlib.compress(data, 1)).decode()}


def unpack(event: dict[str, Any]) -> bytes:
    return str(event["text"]).encode() if "text" in event else zlib.decompress(base64.b64decode(event["zlib"]))


class Recorder:
    """Writes the traffic of any number of links to a new file. `facts` go into its first line."""

    def __init__(self, path: str | Path, **facts: Any) -> None:
        self.path = Path(path)
        self._lock, self._began, self._broken = threading.Lock(), time.monotonic(), False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.path.open("x", encoding="utf-8") as file:
                print(json.dumps({"format": "lightloop recording", "version": FORMAT_VERSION, **facts}), file=file)
        except FileExistsError:
            raise InputError(f"{self.path} exists already, and a recording is never replaced") from None

    @overload
    def watch(self, link: StreamLink, name: str) -> StreamLink: ...

    @overload
    def watch(self, link: HttpLink, name: str) -> HttpLink: ...

    def watch(self, link: StreamLink | HttpLink, name: str) -> StreamLink | HttpLink:
        """A link to use in place of this one."""
        note = partial(self._note, name)
        if isinstance(link, StreamLink):
            note("link", address=link.address, kind="framed" if link.framed else "stream")
            return _RecordedStream(link, note)
        note("link", address=link.address, kind="http")
        return _RecordedHttp(link, note)

    def _note(self, name: str, event: str, **details: Any) -> None:
        line = json.dumps({"s": round(time.monotonic() - self._began, 4), "name": name, "event": event, **details})
        with self._lock:
            try:
                if not self._broken:  # opened for each line, so that a killed run leaves all that it sent
                    with self.path.open("a", encoding="utf-8") as file:
                        print(line, file=file)
            except OSError as error:
                if not details.get("timer"):  # say so once, and then let the shutdown through
                    self._broken = True
                    raise LinkError(f"cannot write the recording: {error}") from error


@contextmanager
def _noting_faults(note: _Note) -> Iterator[None]:
    try:
        yield
    except (OSError, LinkError) as error:
        note("timeout" if isinstance(error, TimeoutError | LinkTimeout) else "fault", reason=str(error))
        raise


class _RecordedStream(StreamLink):
    def __init__(self, link: StreamLink, note: _Note) -> None:
        super().__init__(link.address)
        self._link, self._note, self.framed, self.shared = link, note, link.framed, link.shared

    def when_idle(self, action: Callable[[], None]) -> None:
        def marked() -> None:
            plain, self._note = self._note, partial(self._note, timer=True)
            try:
                action()
            finally:
                self._note = plain

        super().when_idle(marked)

    def write(self, data: bytes, *, secret: bool = False) -> None:
        self._note("sent", **({"secret": True} if secret else pack(data)))
        super().write(data)

    def close(self) -> None:
        super().close()
        self._link.close()

    def _connect(self) -> None:
        self._note("connect")
        with _noting_faults(self._note):
            self._link._connect()

    def _disconnect(self) -> None:
        self._link._disconnect()

    def _spoilt(self) -> bool:
        return self._link._spoilt()

    def _send(self, data: bytes, timeout_s: float) -> None:
        with _noting_faults(self._note):
            self._link._send(data, timeout_s)

    def _receive(self, deadline: float) -> bytes | memoryview:
        with _noting_faults(self._note):
            data = self._link._receive(deadline)
        self._note("received", **pack(data))
        return data


class _RecordedHttp:
    def __init__(self, link: HttpLink, note: _Note) -> None:
        self.address, self.shared, self._link, self._note = link.address, link.shared, link, note

    def request(self, method: str, path: str, body: bytes = b"", timeout_s: float = 20.0) -> tuple[int, bytes]:
        self._note("sent", request=f"{method} {path}", **pack(body))
        with _noting_faults(self._note):
            status, reply = self._link.request(method, path, body, timeout_s)
        self._note("received", status=status, **pack(reply))
        return status, reply

    def close(self) -> None:
        self._link.close()
