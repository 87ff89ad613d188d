"""The EVS protocol, for MicroPython and CPython alike. docs/evs.md describes it."""

from binascii import crc32

TYPE_CHECKING = False  # MicroPython has no `typing`
if TYPE_CHECKING:
    from collections.abc import Callable

    Pin = Callable[[int], object]

PROTOCOL = 1
MAX_FRAME = 512
_LOAD_ALL = b"\x30\x00\x00"


def _checksum(body: bytes) -> bytes:
    return ("%08X" % (crc32(body) & 0xFFFFFFFF)).encode()


class Board:
    """Turns frames from the host into DAC8564 words.

    `shift(data)` clocks bytes out to every DAC. Each of `syncs` sets the level of one SYNC line, for 16 outputs.
    """

    def __init__(self, shift: "Callable[[bytes], object]", syncs: "list[Pin]", outputs: int, serial: str) -> None:
        if not 0 < outputs <= 16 * len(syncs):
            raise ValueError("there must be a SYNC line for every 16 outputs")
        self._shift = shift
        self._syncs = syncs
        self._serial = serial
        self._pending = b""
        self._idle_ms = 0
        self.limit = 0  # nothing can be raised until the host has set its limit
        self.lease_ms = 0
        self.tripped = False
        self.codes: list[int] = []
        # The DACs keep their outputs through a reset of this processor, and cannot be read.
        self.update([0] * outputs)

    def update(self, codes: "list[int]") -> None:
        """Fill every buffer, then move all outputs together."""
        for output, code in enumerate(codes):
            control = (output // 4 % 4) << 6 | (output % 4) << 1
            self._send(output // 16, bytes((control, code >> 8, code & 0xFF)))
        for bus in range((len(codes) + 15) // 16):
            self._send(bus, _LOAD_ALL)
        self.codes = codes

    def tick(self, elapsed_ms: int) -> None:
        """Run the watchdog."""
        self._idle_ms = min(self._idle_ms + elapsed_ms, self.lease_ms + 1)
        if self.lease_ms and self._idle_ms > self.lease_ms and any(self.codes):
            self.update([0] * len(self.codes))
            self.tripped = True

    def feed(self, data: bytes) -> bytes:
        """Take bytes from the host, and give the replies to the frames that they complete."""
        frames = (self._pending + data).split(b"\n")
        self._pending = frames.pop()[: MAX_FRAME + 1]
        replies = [self._answer(frame.strip()) for frame in frames if frame.strip()]
        return b"".join(reply + b"*" + _checksum(reply) + b"\n" for reply in replies)

    def _send(self, bus: int, word: bytes) -> None:
        self._syncs[bus](0)
        self._shift(word)
        self._syncs[bus](1)

    def _answer(self, frame: bytes) -> bytes:
        body = frame[:-9]
        words = body.split()
        if len(frame) > MAX_FRAME or frame[-9:] != b"*" + _checksum(body) or len(words) < 2:
            return b"0 ERR FRAME"
        self._idle_ms = 0
        try:
            reply = self._run(words[1], [int(word) for word in words[2:]])
        except ValueError:
            reply = "ERR VALUE"
        return words[0] + b" " + reply.encode()

    def _run(self, command: bytes, values: "list[int]") -> str:
        if command == b"ID" and not values:
            return f"OK lightloop EVS {self._serial} {PROTOCOL} {len(self.codes)}"
        if command == b"GET" and not values:
            return "OK " + " ".join(str(value) for value in [int(self.tripped)] + self.codes)  # noqa: RUF005
        if command == b"SET":
            return self._set(values)
        if command == b"LIMIT" and len(values) == 1 and 0 <= values[0] <= 0xFFFF:
            self.limit = values[0]
        elif command == b"LEASE" and len(values) == 1 and 0 <= values[0] <= 3_600_000:
            self.lease_ms = values[0]
        elif command == b"CLEAR" and not values:
            self.tripped = False
        else:
            return "ERR COMMAND"
        return "OK"

    def _set(self, codes: "list[int]") -> str:
        if len(codes) != len(self.codes) or min(codes) < 0:
            return "ERR VALUE"
        if self.tripped and any(codes):
            return "ERR TRIPPED"
        for output, code in enumerate(codes):
            if code > max(self.limit, self.codes[output]):  # coming down is always allowed
                return "ERR LIMIT"
        self.update(codes)
        return "OK"
