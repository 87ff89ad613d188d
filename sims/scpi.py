"""A SCPI instrument as a table of commands, with the common commands, the status bytes and the error queue."""

import inspect
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .ports import Session, StreamTwin, Surroundings
from .scpi_syntax import (
    MAX_MESSAGE_BYTES,
    Argument,
    ScpiError,
    Unit,
    choice,
    describe,
    header_pattern,
    integer,
    take_message,
)

_EVENT_BITS = {1: 32, 2: 16, 4: 4}  # by the hundreds of a negative code; the rest are device errors


@dataclass(frozen=True)
class _Command:
    spec: str
    pattern: re.Pattern[str]
    handler: Callable[..., object]
    arguments: range


class ScpiTwin(StreamTwin):
    TERMINATOR = b"\n"
    QUEUE_DEPTH = 30
    ERROR_BIT = 4  # of the status byte
    transports: tuple[str, ...] = ("socket", "hislip", "vxi11")

    def __init__(self, surroundings: Surroundings, identity: str) -> None:
        self.clock, self.latencies = surroundings.clock, surroundings.latencies
        self.values: dict[str, Any] = {}
        self.lock = threading.RLock()
        self._defaults: dict[str, Any] = {}
        self._commands: list[_Command] = []
        self._errors: list[int] = []
        self._event_status = 0
        self._masks = {"ESE": 0, "SRE": 0}
        self._find = lru_cache(1024)(self._search)
        self.on("*IDN?", lambda: identity)
        self.on("*RST", self.reset)
        self.on("*CLS", self.clear_status)
        self.on("*OPC?", lambda: 1)
        self.on("*OPC", lambda: self._signal(1))
        self.on("*WAI", lambda: None)
        self.on("*TST?", lambda: 0)
        self.on("*ESR?", self._read_event_status)
        self.on("*STB?", self.status_byte)
        self._mask("ESE")
        self._mask("SRE")

    def on(self, spec: str, handler: Callable[..., object]) -> None:
        """The handler takes the header's suffixes as integers, then the arguments. A later one replaces an earlier."""
        parameters = inspect.signature(handler).parameters.values()
        least = sum(p.default is p.empty and p.kind is not p.VAR_POSITIONAL for p in parameters)
        most = 2**31 if any(p.kind is p.VAR_POSITIONAL for p in parameters) else len(parameters)
        self._commands.append(_Command(spec, header_pattern(spec), handler, range(least, most + 1)))
        self._find.cache_clear()

    def setting(self, spec: str, key: str, default: object, parse: Callable[[Argument], object]) -> None:
        """A stored value and its query. With a suffix in the header, its keys are `key1` to `key4`."""

        def read(key: str, limit: Argument | None) -> object:
            return self.values[key] if limit is None else parse(choice(limit, "MINimum", "MAXimum"))

        if "#" in spec:
            self._defaults |= {f"{key}{n}": default for n in range(1, 5)}
            self.on(spec, lambda n, value: self.store(f"{key}{n}", parse(value)))
            self.on(spec + "?", lambda n, limit=None: read(f"{key}{n}", limit))
        else:
            self._defaults[key] = default
            self.on(spec, lambda value: self.store(key, parse(value)))
            self.on(spec + "?", lambda limit=None: read(key, limit))

    def headers(self) -> list[str]:
        return [command.spec for command in self._commands]

    def store(self, key: str, value: object) -> None:
        self.values[key] = value

    def reset(self) -> None:
        self.values = dict(self._defaults)

    def power_cycle(self) -> None:
        with self.lock:
            self.reset()
            self.clear_status()
            self.after_message()

    def clear_status(self) -> None:
        self._errors.clear()
        self._event_status = 0

    def status_byte(self) -> int:
        byte = self.ERROR_BIT * bool(self._errors) | 32 * bool(self._event_status & self._masks["ESE"])
        return byte | 64 * bool(byte & self._masks["SRE"])

    def queue_error(self, code: int) -> None:
        self._signal(_EVENT_BITS.get(-code // 100, 8))
        if len(self._errors) < self.QUEUE_DEPTH:
            self._errors.append(code)
        else:
            self._errors[-1] = -350 if self.QUEUE_DEPTH > 1 else code

    def next_error(self) -> int:
        return self._errors.pop(0) if self._errors else 0

    def next_error_text(self) -> str:
        return describe(self.next_error())

    def open_session(self, framed: bool) -> Session:
        return ScpiSession(self, framed)

    def execute(self, message: list[Unit]) -> Iterator[bytes | None]:
        """Gives None whenever it has to wait, and then its reply."""
        self.clock.sleep(self.latencies.message_s)
        replies: list[bytes] = []
        parent = ":"
        for header, arguments in message:
            while self.blocked():
                yield None
            if not header.startswith("*"):
                header = header if header.startswith(":") else parent + header
                parent = header[: header.rindex(":") + 1]
            try:
                if header.endswith("?") and replies and replies[-1].startswith(b"#0"):
                    raise ScpiError(-440)
                reply = self.run(header, arguments)
            except ScpiError as error:
                self.queue_error(error.code)
                if -200 < error.code < 0:  # the parser has lost its place
                    break
            else:
                if header.endswith("?"):
                    replies.append(self.format(header, reply))
        self.after_message()
        yield b";".join(replies) + self.TERMINATOR if replies else b""

    def run(self, header: str, arguments: list[Argument]) -> object:
        handler, suffixes, counts = self._find(header)
        if (count := len(suffixes) + len(arguments)) not in counts:
            raise ScpiError(-109 if count < counts.start else -108)
        return handler(*suffixes, *arguments)

    def format(self, header: str, reply: object) -> bytes:
        if isinstance(reply, bytes):
            return reply
        return (f"{reply:+.12E}" if isinstance(reply, float) else str(reply)).encode("latin-1")

    def blocked(self) -> bool:
        """Whether an earlier command, from any connection, still holds the parser."""
        return False

    def unblock(self) -> None:
        """A device clear has come."""

    def after_message(self) -> None:
        """For settings that take effect together."""

    def _mask(self, name: str) -> None:
        self.on(f"*{name}", lambda bits: self._masks.update({name: integer(bits, 0, 255)}))
        self.on(f"*{name}?", lambda: self._masks[name])

    def _search(self, header: str) -> tuple[Callable[..., object], list[int], range]:
        for command in reversed(self._commands):
            if match := command.pattern.fullmatch(header):
                suffixes = [int(digits or 1) for digits in match.groups()]
                if not all(1 <= suffix <= 4 for suffix in suffixes):
                    raise ScpiError(-114)
                return command.handler, suffixes, command.arguments
        raise ScpiError(-113)

    def _signal(self, bit: int) -> None:
        self._event_status |= bit

    def _read_event_status(self) -> int:
        status, self._event_status = self._event_status, 0
        return status


class ScpiSession(Session):
    """On a `framed` transport, each `feed` is a whole message, and a new one drops an unread reply."""

    def __init__(self, twin: ScpiTwin, framed: bool = False) -> None:
        self.twin, self._framed = twin, framed
        self._buffer = bytearray()
        self._running: deque[Iterator[bytes | None]] = deque()

    def feed(self, data: bytes) -> bytes:
        with self.twin.lock:
            self._buffer += data
            if self._framed and data:  # the end mark counts as a newline, and a block may have swallowed the last
                self._take_messages(whole=data.endswith(b"\n"))
                self._buffer += b"\n"
            self._take_messages(self._framed)
            if len(self._buffer) > (0 if self._framed else MAX_MESSAGE_BYTES):
                self._buffer.clear()
                self.twin.queue_error(-102 if self._framed else -223)
            replies: list[bytes] = []
            while self._running and (reply := next(self._running[0])) is not None:
                self._running.popleft()
                if self._framed and replies:
                    replies.clear()
                    self.twin.queue_error(-410)
                replies += [reply] * bool(reply)
            self.waiting = bool(self._running)
            return b"".join(replies)

    def device_clear(self) -> None:
        with self.twin.lock:
            self._buffer.clear()
            self._running.clear()
            self.waiting = False
            self.twin.unblock()

    def _take_messages(self, whole: bool) -> None:
        while (message := take_message(self._buffer, whole)) is not None:
            if message:
                self._running.append(self.twin.execute(message))
