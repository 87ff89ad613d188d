"""Links that answer from a recording, and insist on being asked what was asked then."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any, Self

from ..clock import InstantClock
from ..errors import InputError, LinkError, LinkTimeout, ReplayMismatch
from .recording import FORMAT_VERSION, unpack
from .stream import StreamLink

_Event = dict[str, Any]


class Replay:
    """Leaving its `with` block raises if a link that was used has strayed, or has stopped short."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.clock = InstantClock()
        self._places: dict[str, list[tuple[int, int]]] = {}  # each instrument's lines, and where they start
        self._tapes: dict[str, _Tape] = {}
        with self.path.open("rb") as file:
            with _reading(self.path, 1):
                self.facts: dict[str, Any] = json.loads(file.readline(1_000_000))
                if self.facts["format"] != "lightloop recording":
                    raise ValueError("another format")
                newer = self.facts["version"] > FORMAT_VERSION
            if newer:
                raise InputError(f"{self.path} has version {self.facts['version']}, which needs a newer lightloop")
            offset = file.tell()
            for number, line in enumerate(file, 2):
                if line.endswith(b"\n") and line.strip():  # a kill may have cut the last one short
                    with _reading(self.path, number):
                        if not (event := json.loads(line)).get("timer"):
                            self._places.setdefault(event["name"], []).append((number, offset))
                offset += len(line)

    def link(self, name: str) -> Any:
        """The next link that was recorded under this name, to give to its driver."""
        if name not in self._places:
            raise InputError(f"{self.path} has no traffic of {name}, only of {', '.join(self._places) or 'nothing'}")
        if name not in self._tapes:
            self._tapes[name] = _Tape(self.path, name, self._places[name])
        tape = self._tapes[name]
        event = tape.take("link", "opened its link")
        if event["kind"] == "http":
            return _ReplayedHttp(event["address"], tape)
        return _ReplayedStream(event["address"], tape, framed=event["kind"] == "framed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            for tape in self._tapes.values():
                tape.take("end", "stopped")


@contextmanager
def _reading(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error) as error:
        raise InputError(f"{path}, line {line}: this is not a recording, or it is damaged ({error})") from None


class _Tape:
    """One instrument's events, read from the file as they are needed."""

    def __init__(self, path: Path, name: str, places: list[tuple[int, int]]) -> None:
        self._path, self._name, self._places = path, name, iter(places)
        self._mismatch: ReplayMismatch | None = None
        self._line = 0
        self._advance()

    def take(self, kind: str, doing: str) -> _Event:
        if self._mismatch or self.coming["event"] != kind:
            raise self._strayed(doing, _describe(self.coming, 0))
        event = self.coming
        self._advance()
        return event

    def send(self, data: bytes, request: str | None = None, secret: bool = False) -> None:
        sent: _Event = {"event": "sent", "request": request, "secret": secret, "data": b"" if secret else data}
        if any(self.coming.get(key) != value for key, value in sent.items()):
            at = sum(1 for _ in takewhile(bool, map(eq, sent["data"], self.coming["data"])))
            raise self._strayed(_describe(sent, at), _describe(self.coming, at))
        self.take("sent", "")
        if self.coming["event"] == "fault":
            self.fail()

    def fail(self) -> None:
        """Raise if that is what the link did next."""
        if (kind := self.coming["event"]) in ("timeout", "fault"):
            raise (TimeoutError if kind == "timeout" else OSError)(self.take(kind, "")["reason"])

    def _advance(self) -> None:
        self.coming: _Event = {"event": "end", "request": None, "secret": False, "data": b""}
        if place := next(self._places, None):
            self._line = place[0]
            with self._path.open("rb") as file, _reading(self._path, self._line):
                file.seek(place[1])
                self.coming |= json.loads(file.readline())
                if self.coming["event"] in ("sent", "received") and not self.coming["secret"]:
                    self.coming["data"] = unpack(self.coming)

    def _strayed(self, doing: str, recorded: str) -> ReplayMismatch:
        """Whatever follows a first mismatch, such as a shutdown, must not hide it."""
        message = f"{self._path}, line {self._line}: {self._name} {doing}, but in the recording it {recorded}"
        self._mismatch = self._mismatch or ReplayMismatch(message)
        return self._mismatch


def _describe(event: _Event, at: int) -> str:
    if event["event"] not in ("sent", "received"):
        return {"end": "did no more", "link": "opened its link", "connect": "connected"}.get(event["event"], "failed")
    excerpt = "a password" if event["secret"] else repr(event["data"][max(at - 40, 0) : at + 60])
    return " ".join(filter(None, [event["event"], event["request"], f"at byte {at}" * (at > 40), excerpt]))


class _ReplayedStream(StreamLink):
    shared = False

    def __init__(self, address: str, tape: _Tape, framed: bool) -> None:
        super().__init__(address)
        self._tape, self.framed = tape, framed

    def when_idle(self, action: Callable[[], None]) -> None:
        """Timers do not fire at the same moments twice, so their traffic is left out."""

    def write(self, data: bytes, *, secret: bool = False) -> None:
        self._tape.send(data, secret=secret)

    def _connect(self) -> None:
        self._tape.take("connect", "connected")
        self._tape.fail()

    def _disconnect(self) -> None:
        pass

    def _spoilt(self) -> bool:
        return bool(self._tape.coming["event"] == "connect")

    def _send(self, data: bytes, timeout_s: float) -> None:
        self._tape.send(data)

    def _receive(self, deadline: float) -> bytes:
        self._tape.fail()
        return bytes(self._tape.take("received", "waited for a reply")["data"])


class _ReplayedHttp:
    shared = False

    def __init__(self, address: str, tape: _Tape) -> None:
        self.address, self._tape = address, tape

    def request(self, method: str, path: str, body: bytes = b"", timeout_s: float = 20.0) -> tuple[int, bytes]:
        try:
            self._tape.send(body, f"{method} {path}")
            self._tape.fail()
        except OSError as error:
            raise (LinkTimeout if isinstance(error, TimeoutError) else LinkError)(str(error)) from None
        reply = self._tape.take("received", "waited for a reply")
        return reply["status"], reply["data"]

    def close(self) -> None:
        pass
