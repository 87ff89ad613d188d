"""SCPI exchanges. Every write is checked against the error queue in the same round trip."""

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TypeVar

from .clock import Clock
from .errors import InputError, LinkError, LinkTimeout
from .instrument import Identity, Instrument, exclusive
from .links import StreamLink, visa_link

T = TypeVar("T")

MAX_BLOCK_BYTES = 999_999_999
_FIELD = r"[ !#-+\--~]{0,80}"  # printable, with no quote or comma
_IDENTITY = re.compile(rf"([A-Za-z][A-Za-z &.-]{{1,60}}),({_FIELD}),({_FIELD}),({_FIELD})(?:,{_FIELD})*$")
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_FIRST_REPLY = re.compile(r'^((?:[^;"]+|"[^"]*")*+);? *')  # an error's text may hold semicolons
_MAX_STALE_LINES = 1_000_000
_OWN_FAULTS = ("-410", "-420")  # a query that was given up leaves these, whatever the reason


class ScpiInstrument(Instrument):
    """`link` is a VISA resource string, or a link."""

    ADJUSTABLE = (*Instrument.ADJUSTABLE, "timeout_s")
    MODELS: tuple[str, ...]
    ERROR_QUERY = ":SYST:ERR?"
    TERMINATOR = b"\n"
    OPEN_TIMEOUT_S = 5.0
    timeout_s = 10.0
    link_to = staticmethod(visa_link)

    def __init__(self, link: str | StreamLink, *, name: str | None = None, clock: Clock | None = None) -> None:
        self.link = self.link_to(link) if isinstance(link, str) else link
        super().__init__(self.link.address, name, clock, shared=self.link.shared)
        self.link.on_connect = self._greet
        with self._opening():
            with self._talking("connecting"), self.link.exchange(self.OPEN_TIMEOUT_S):
                pass
            if self.link.shared:  # it has other addresses too
                self._claim(f"{self.identity.model} {self.identity.serial}")
                self._claims[-1].keep()

    def write(self, message: str, block: bytes | None = None, timeout_s: float | None = None) -> None:
        """Send any command, with a binary block as its last argument, and raise if it is refused."""
        with self.lock:
            self._write(self._vetted_command(message), block, timeout_s)

    def query(self, message: str, timeout_s: float | None = None) -> str:
        return self._ask(self._vetted(message), self._read_line, timeout_s)

    def parse(self, message: str, convert: Callable[[str], T], timeout_s: float | None = None) -> T:
        return self._ask(message, lambda: convert(self._read_line()), timeout_s)

    def write_and_parse(
        self, command: str, query: str, convert: Callable[[str], T], timeout_s: float | None = None
    ) -> T:
        """A checked write and a reading in one round trip.

        The query runs even if the command is refused. Its reading is then dropped.
        """
        query = query.strip()
        if "?" not in query or _has_commands(query):
            raise InputError(f"{self.name}: {query} must be a query and nothing else")

        def read() -> T:
            verdict, reply = _FIRST_REPLY.split(self._read_line(), maxsplit=1)[1:]
            self._raise_if_refused(command, verdict)
            if not reply:  # a query that fails sends nothing
                self._send(self.ERROR_QUERY)
                self._raise_if_refused(query, self._read_line())
                raise ValueError("it has no reading")
            return convert(_without_header(reply))

        with self.lock:
            # One message for both replies: a second that came before the first was read would interrupt it.
            asking = f"{self.ERROR_QUERY};{query if query[0] in ':*' else ':' + query}"
            data = self._vetted_command(command).encode() + self.TERMINATOR + asking.encode() + self.TERMINATOR
            return self._exchange(command, data, read, timeout_s)

    def query_block(self, message: str, timeout_s: float | None = None) -> bytearray:
        """The bytes of a definite or indefinite block."""
        return self._ask(self._vetted(message), self._read_block, timeout_s)

    @exclusive
    def set_number(self, header: str, value: float, tolerance: float = 0.0) -> float:
        """Set any value and read it back, because some instruments clamp without an error."""
        return self._set(self._vetted(header), value, tolerance)

    def restore(self) -> None:
        self._forget()

    def close(self) -> None:
        self.link.close()
        super().close()

    def _forget(self) -> None:
        """Stop trusting what was last set, because the instrument may have been changed since."""

    def _log_in(self) -> None:
        """Whatever must open each new connection."""

    def _greet(self) -> None:
        """Get in step, past any output that an earlier client or a late reply has left."""
        self._forget()
        self._log_in()
        identity = self._ask_identity()
        for _ in range(3):  # old output can look like an identity, so a stranger has to say who it is twice
            if identity.model.upper().startswith(self.MODELS) or identity == (identity := self._ask_identity()):
                break
        self._identify(identity, *self.MODELS)
        self._send(self.ERROR_QUERY)
        while _IDENTITY.search(line := self._read_line()):  # the identity that was taken may have been an old one
            pass
        self._earlier_error = self._error_in(line)
        if self._earlier_error:
            self._send("*CLS", self.ERROR_QUERY)
            self._read_error()

    def _write(self, message: str, block: bytes | None = None, timeout_s: float | None = None) -> None:
        data = message.encode()
        if block is not None:
            if len(block) > MAX_BLOCK_BYTES:
                raise self._refuse(f"a block holds at most {MAX_BLOCK_BYTES:,} bytes")
            data += b"#%d%d%s" % (len(str(len(block))), len(block), block)
        # Two messages: after a command error, an instrument may drop the rest of the first.
        data += self.TERMINATOR + self.ERROR_QUERY.encode() + self.TERMINATOR
        self._exchange(message, data, lambda: self._raise_if_refused(message, self._read_line()), timeout_s)

    def _exchange(self, message: str, data: bytes, read: Callable[[], T], timeout_s: float | None) -> T:
        for claim in self._claims:
            claim.keep()
        try:
            return self.link.ask(data, read, timeout_s or self.timeout_s)
        except Exception as error:
            self._raise_as_own(message, error)

    def _raise_if_refused(self, message: str, verdict: str) -> None:
        if error := self._error_in(verdict):
            self._send("*CLS", self.ERROR_QUERY)
            self._read_error()
            raise self._fault(f"{message} was refused: {error}")

    def _finish(self, message: str, timeout_s: float | None = None) -> None:
        """Send commands, and wait until they have been carried out."""
        if (reply := self._ask(f"{message};*OPC?", self._read_line, timeout_s)).lstrip("+") != "1":
            raise self._fault(f"*OPC? was answered with {reply!r}")

    def _set(self, header: str, value: float, tolerance: float = 0.0, of: str = "") -> float:
        """`of` is an argument that comes before the value, in the query too."""
        if not math.isfinite(value):
            raise self._refuse(f"{header} must be a finite number, not {value}")
        self._write(f"{header} {of}{',' * bool(of)}{value:.12g}")
        actual = self.parse(f"{header}? {of}".strip(), float)
        if not math.isclose(actual, value, rel_tol=1e-6, abs_tol=tolerance):
            raise self._fault(f"{header} was set to {value:g} but reads {actual:g}")
        return actual

    def _integer(self, message: str) -> int:
        return self.parse(message, lambda reply: round(float(reply)))

    def _ask(self, message: str, read: Callable[[], T], timeout_s: float | None = None) -> T:
        if "?" not in message:
            raise InputError(f"{self.name}: {message} has no reply, so send it with write()")
        if _has_commands(message):
            read = partial(self._read_and_check, message, read)
        with self.lock:
            try:
                return self._exchange(message, message.rstrip().encode() + self.TERMINATOR, read, timeout_s)
            except LinkTimeout as timeout:
                # A query that fails sends nothing, and leaves its reason for the next greeting to find.
                try:
                    with self.link.exchange(1.0):
                        error = self._earlier_error
                except (LinkError, ValueError):
                    raise timeout from None
                if error and not error.startswith(_OWN_FAULTS):
                    raise self._fault(f"{message} was refused: {error}") from timeout
                raise

    def _read_and_check(self, message: str, read: Callable[[], T]) -> T:
        reply = read()
        self._send(self.ERROR_QUERY)
        self._raise_if_refused(message, self._read_line())
        return reply

    def _vetted_command(self, message: str) -> str:
        if "?" in message and "?" in _QUOTED.sub("", message):
            raise InputError(f"{self.name}: {message} has a reply, so send it with query()")
        return self._vetted(message)

    def _vetted(self, message: str) -> str:
        """A message from outside the driver."""
        if not message.isascii() or "\n" in message.rstrip():
            raise InputError(f"{self.name}: a message is one line of ASCII, not {message!r}")
        if "?" not in message or _has_commands(message):
            self._forget()
        return message

    def _send(self, *messages: str) -> None:
        self.link.write(b"".join(message.rstrip().encode() + self.TERMINATOR for message in messages))

    def _read_line(self) -> str:
        return _without_header(self.link.read_until(b"\n").decode("latin-1").strip())

    def _ask_identity(self) -> Identity:
        self._send("*IDN?")
        for _ in range(_MAX_STALE_LINES):
            self._identity_line = self.link.read_until(b"\n")
            if match := _IDENTITY.search(self._identity_line[-400:].decode("latin-1").strip()):
                return Identity(*(field.strip() for field in match.groups()))
        raise ValueError("it talks without end, and gives no identity")

    def _read_error(self) -> str:
        return self._error_in(self._read_line())

    def _error_in(self, reply: str) -> str:
        return reply if int(reply.partition(",")[0]) else ""

    def _read_block(self) -> bytearray:
        start = self.link.read(1)
        if start == b":":
            self.link.read_until(b" ")
            start = self.link.read(1)
        if start != b"#":
            raise ValueError(f"a block starts with #, not {bytes(start)!r}")
        digits = int(self.link.read(1))
        if not digits:
            return self._read_indefinite()
        if not (count := self.link.read(digits)).isdigit():
            raise ValueError(f"a block's length is {bytes(count)!r}")
        data = self.link.read(int(count))
        self.link.skip_line_end()
        return data

    def _read_indefinite(self) -> bytearray:
        if self.link.framed:
            data = self.link.read_rest()
        else:  # a socket marks no end, so the answer to another query has to
            self._send("*IDN?")
            data = bytearray(self.link.read_until(self._identity_line + b"\n", MAX_BLOCK_BYTES))
            self._send(self.ERROR_QUERY)
            if error := self._read_error():
                raise ValueError(f"the block may be cut short: {error}")
        return data.removesuffix(self.TERMINATOR if data.endswith(self.TERMINATOR) else b"\n")


def _without_header(reply: str) -> str:
    """With headers on, the command comes first."""
    return reply.partition(" ")[2] if reply.startswith(":") else reply


@lru_cache(256)
def _has_commands(message: str) -> bool:
    return any(unit.strip() and "?" not in unit for unit in _QUOTED.sub("", message).split(";"))
