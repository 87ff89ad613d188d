"""A SCPI instrument as a table of commands, with the common commands and the error queue."""

import inspect
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .ports import Session, StreamTwin, Surroundings
from .scpi_syntax import Argument, ScpiError, Unit, describe, header_pattern, take_message

_QUEUE_DEPTH = 30
_EVENT_BITS = {1: 32, 2: 16, 4: 4}  # by the hundreds of a negative code; the rest are device errors


@dataclass(frozen=True)
class _Command:
    pattern: re.Pattern[str]
    handler: Callable[..., object]
    arguments: range


class ScpiTwin(StreamTwin):
    TERMINATOR = b"\n"

    def __init__(self, surroundings: Surroundings, identity: str) -> None:
        self.clock, self.latencies = surroundings.clock, surroundings.latencies
        self.values: dict[str, Any] = {}
        self._defaults: dict[str, Any] = {}
        self._commands: list[_Command] = []
        self._errors: list[int] = []
        self._event_status = 0
        self._lock = threading.Lock()
        self._find = lru_cache(1024)(self._search)
        self.on("*IDN?", lambda: identity)
        self.on("*RST", self.reset)
        self.on("*CLS", self.clear_status)
        self.on("*OPC?", lambda: 1)
        self.on("*WAI", lambda: None)
        self.on("*ESR?", self._read_event_status)

    def on(self, spec: str, handler: Callable[..., object]) -> None:
        """The handler takes the header's suffixes as integers, then the arguments."""
        parameters = inspect.signature(handler).parameters.values()
        least = sum(p.default is p.empty and p.kind is not p.VAR_POSITIONAL for p in parameters)
        most = 2**31 if any(p.kind is p.VAR_POSITIONAL for p in parameters) else len(parameters)
        self._commands.append(_Command(header_pattern(spec), handler, range(least, most + 1)))

    def setting(self, spec: str, key: str, default: object, parse: Callable[[Argument], object]) -> None:
        """A stored value and its query. With a suffix in the header, its keys are `key1` to `key4`."""
        if "#" in spec:
            self._defaults |= {f"{key}{n}": default for n in range(1, 5)}
            self.on(spec, lambda n, value: self.store(f"{key}{n}", parse(value)))
            self.on(spec + "?", lambda n: self.values[f"{key}{n}"])
        else:
            self._defaults[key] = default
            self.on(spec, lambda value: self.store(key, parse(value)))
            self.on(spec + "?", lambda: self.values[key])

    def store(self, key: str, value: object) -> None:
        self.values[key] = value

    def reset(self) -> None:
        self.values = dict(self._defaults)

    def clear_status(self) -> None:
        self._errors.clear()
        self._event_status = 0

    def next_error(self) -> int:
        return self._errors.pop(0) if self._errors else 0

    def next_error_text(self) -> str:
        return describe(self.next_error())

    def connect(self) -> Session:
        return ScpiSession(self)

    def execute(self, message: list[Unit]) -> bytes:
        with self._lock:
            self.clock.sleep(self.latencies.message_s)
            replies, parent = [], ":"
            for header, arguments in message:
                if self.blocked():
                    return b""
                if not header.startswith("*"):
                    header = header if header.startswith(":") else parent + header
                    parent = header[: header.rindex(":") + 1]
                try:
                    handler, suffixes, counts = self._find(header)
                    if (count := len(suffixes) + len(arguments)) not in counts:
                        raise ScpiError(-109 if count < counts.start else -108)
                    reply = handler(*suffixes, *arguments)
                except ScpiError as error:
                    self._queue(error.code)
                    if -200 < error.code < 0:  # the parser has lost its place
                        break
                else:
                    if header.endswith("?"):
                        replies.append(self.format(header, reply))
            self.after_message()
            return b";".join(replies) + self.TERMINATOR if replies else b""

    def format(self, header: str, reply: object) -> bytes:
        if isinstance(reply, bytes):
            return reply
        return (f"{reply:+.12E}" if isinstance(reply, float) else str(reply)).encode("latin-1")

    def blocked(self) -> bool:
        """Whether an earlier command, from any connection, still holds the parser."""
        return False

    def after_message(self) -> None:
        """For settings that take effect together."""

    def _search(self, header: str) -> tuple[Callable[..., object], list[int], range]:
        for command in self._commands:
            if match := command.pattern.fullmatch(header):
                suffixes = [int(digits or 1) for digits in match.groups()]
                if not all(1 <= suffix <= 4 for suffix in suffixes):
                    raise ScpiError(-114)
                return command.handler, suffixes, command.arguments
        raise ScpiError(-113)

    def _queue(self, code: int) -> None:
        self._event_status |= _EVENT_BITS.get(-code // 100, 8)
        if len(self._errors) < _QUEUE_DEPTH:
            self._errors.append(code)
        else:
            self._errors[-1] = -350

    def _read_event_status(self) -> int:
        status, self._event_status = self._event_status, 0
        return status


class ScpiSession:
    def __init__(self, twin: ScpiTwin) -> None:
        self._twin = twin
        self._buffer = bytearray()

    def feed(self, data: bytes) -> bytes:
        self._buffer += data
        replies = []
        while (message := take_message(self._buffer)) is not None:
            replies.append(self._twin.execute(message))
        return b"".join(replies)
