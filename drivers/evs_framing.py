"""What passes between the EVS driver and a board. A lab with its own firmware replaces this class alone."""

from abc import ABC, abstractmethod
from binascii import crc32

from .errors import InstrumentError, WrongModel
from .instrument import Identity
from .links import StreamLink

PROTOCOL = "1"
_RENEWAL = 10_000  # a number of its own, so that a timer leaves the others as a recording has them
_REFUSALS = {
    "TRIPPED": "its watchdog has zeroed the heaters",
    "LIMIT": "a voltage is over the board's limit; has the board been reset?",
}


class Framing(ABC):
    """Each method runs inside one exchange of `link`, and raises `InstrumentError` if the board refuses.

    Codes are the DACs', from 0 to 65,535. Limits, ramps and the safe state stay with the driver.
    """

    BAUD = 115_200
    tripped = False  # whether the watchdog had fired, as of the last `read`

    def __init__(self, link: StreamLink) -> None:
        self.link = link

    @abstractmethod
    def identify(self) -> tuple[Identity, int]:
        """The board, and how many outputs it has."""

    @abstractmethod
    def read(self) -> list[int]:
        """The code of every output."""

    @abstractmethod
    def write(self, codes: list[int]) -> None:
        """Set every output, and return once the board has acknowledged that."""

    def arm(self, max_code: int, lease_s: float) -> None:  # noqa: B027
        """Give the board its limit, and start its watchdog, if it has those."""

    def renew(self) -> None:  # noqa: B027
        """Tell the watchdog that the host is alive."""

    def hold(self) -> None:  # noqa: B027
        """Stop the watchdog."""

    def was_reset(self, outputs: int) -> bool:
        """Asked when all outputs are found at zero. Unless the board was reset, they are not put back."""
        return False


class LightloopFraming(Framing):
    """The numbered, checksummed frames of firmware/evs.py."""

    _number = 0

    def identify(self) -> tuple[Identity, int]:
        maker, model, serial, protocol, outputs = self._request("ID")
        if (model, protocol) != ("EVS", PROTOCOL):
            raise WrongModel(f"expected an EVS with protocol {PROTOCOL}, found {maker} {model} with {protocol}")
        return Identity(maker, model, serial, protocol), int(outputs)

    def read(self) -> list[int]:
        tripped, *codes = map(int, self._request("GET"))
        self.tripped = bool(tripped)
        return codes

    def write(self, codes: list[int]) -> None:
        self._request("SET", *codes)

    def arm(self, max_code: int, lease_s: float) -> None:
        self._request("LIMIT", max_code)
        self._request("LEASE", round(lease_s * 1e3))
        self._request("CLEAR")

    def renew(self) -> None:
        self._request("GET", number=_RENEWAL)

    def hold(self) -> None:
        self._request("LEASE", 0)

    def was_reset(self, outputs: int) -> bool:
        """A board that has just started has a limit of 0, and so refuses even one step."""
        try:
            self.write([1] * outputs)
        except InstrumentError:
            return True
        self.write([0] * outputs)
        return False

    def _request(self, command: str, *values: int, number: int = 0) -> list[str]:
        """The words that follow OK in the reply."""
        if not number:
            number = self._number = self._number % 9999 + 1
        body = " ".join(map(str, (number, command, *values))).encode()
        self.link.write(b"\n%s*%08X\n" % (body, crc32(body)))  # the first newline ends any half frame
        words, damage = [""], ""
        while words[0] != str(number):  # other lines answer requests that were given up
            try:
                body, _, checksum = self.link.read_until(b"\n").strip().rpartition(b"*")
            except TimeoutError:
                if damage:
                    raise TimeoutError(damage) from None
                raise
            if checksum != b"%08X" % crc32(body) or not body.split():
                damage = "the reply's checksum is wrong"
            elif (words := body.decode().split())[0] == "0":
                damage = "the frame arrived damaged"
        if words[1] != "OK":
            raise InstrumentError(_REFUSALS.get(words[2], f"refused: {words[2]}"))
        return words[2:]
