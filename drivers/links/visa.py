"""VISA resource strings: HiSLIP, VXI-11, USB and GPIB go through PyVISA, sockets do not."""

import math
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from ..errors import InputError
from .stream import StreamLink
from .tcp import SocketLink

_SOCKET = re.compile(r"TCPIP\d*::(.+)::(\d{1,5})::SOCKET", re.IGNORECASE)
_OPEN_MS = 3000
_CHUNK_BYTES = 1 << 17  # pyvisa-py's VXI-11 reads time out early if they are much larger


def visa_link(address: str, library: str = "@py") -> StreamLink:
    if match := _SOCKET.fullmatch(address):
        return SocketLink(address, match[1], int(match[2]))
    if library == "@py" and not re.match(
        r"(TCPIP|GPIB|USB|ASRL|VICP).*::", address, re.IGNORECASE
    ):  # others have aliases
        raise InputError(
            f"{address} is not a VISA resource, such as TCPIP0::{'host' if ':' in address else address}::hislip0::INSTR"
        )
    return VisaLink(address, library)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Backends raise many unrelated types; the stream expects those of a socket."""
    from pyvisa.constants import StatusCode

    try:
        yield
    except TimeoutError:
        raise TimeoutError from None
    except OSError:
        raise
    except Exception as error:
        if getattr(error, "error_code", None) == StatusCode.error_timeout:
            raise TimeoutError from error
        raise OSError(str(error) or type(error).__name__) from error


class VisaLink(StreamLink):
    """These transports mark the end of a message themselves, so no read terminator is set."""

    framed = True
    _resource: Any

    def __init__(self, address: str, library: str = "@py") -> None:
        super().__init__(address)
        self._library = library

    def _connect(self) -> None:
        import pyvisa

        with _as_os_errors():
            manager = pyvisa.ResourceManager(self._library)
            with redirect_stdout(sys.stderr):  # pyvisa-py prints a HiSLIP server's preferences
                self._resource = manager.open_resource(self.address, open_timeout=_OPEN_MS, chunk_size=_CHUNK_BYTES)
            try:
                self._resource.timeout = self._timeout_ms = _OPEN_MS
                self._resource.clear()  # frees a blocked parser, and drops unread output
            except BaseException:
                self._disconnect()
                raise

    def _disconnect(self) -> None:
        with suppress(OSError), _as_os_errors():
            self._resource.close()

    def _send(self, data: bytes, timeout_s: float) -> None:
        with _as_os_errors():
            if self._timeout_ms != math.ceil(timeout_s * 1e3):
                self._resource.timeout = self._timeout_ms = math.ceil(timeout_s * 1e3)
            self._resource.write_raw(data)

    def _receive(self, deadline: float) -> bytes:
        with _as_os_errors():
            message = bytes(self._resource.read_raw())
        if not message:  # HiSLIP says so at once when its message is used up
            raise TimeoutError("the reply ended early")
        return message if message.endswith(b"\n") else message + b"\n"
