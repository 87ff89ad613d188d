"""The host's side of the frames that firmware/evs.py understands."""

from binascii import crc32

from .errors import InstrumentError
from .links import StreamLink

_REFUSALS = {
    "TRIPPED": "its watchdog has zeroed the heaters",
    "LIMIT": "a voltage is over the board's limit; has the board been reset?",
    "FRAME": "the frame arrived damaged",
}


class Framing:
    """Numbered, checksummed requests, each of them acknowledged."""

    def __init__(self, link: StreamLink) -> None:
        self._link = link
        self._number = 0

    def request(self, command: str, *values: int) -> list[str]:
        """The words that follow OK in the reply."""
        with self._link.exchange(2.0):
            self._number = self._number % 9999 + 1
            body = " ".join(map(str, (self._number, command, *values))).encode()
            self._link.write(b"\n%s*%08X\n" % (body, crc32(body)))  # the first newline ends any half frame
            damaged = False
            while True:
                try:
                    number, status, *words = self._read()
                except TimeoutError:
                    if damaged:
                        raise InstrumentError(_REFUSALS["FRAME"]) from None
                    raise
                if number == str(self._number):  # other numbers answer requests that were given up
                    break
                damaged = damaged or number == "0"
        if status != "OK":
            raise InstrumentError(_REFUSALS.get(words[0], f"refused: {words[0]}"))
        return words

    def _read(self) -> list[str]:
        body, _, checksum = self._link.read_until(b"\n").strip().rpartition(b"*")
        if checksum != b"%08X" % crc32(body):
            raise InstrumentError("the reply's checksum is wrong")
        return body.decode().split()
