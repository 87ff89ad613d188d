"""VISA resource strings: HiSLIP, VXI-11, USB and GPIB go through PyVISA, sockets do not."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .stream import StreamLink
from .tcp import SocketLink

_SOCKET = re.compile(r"TCPIP\d*::(.+)::(\d+)::SOCKET", re.IGNORECASE)


def visa_link(address: str, library: str = "@py") -> StreamLink:
    if match := _SOCKET.fullmatch(address):
        return SocketLink(address, match[1], int(match[2]))
    return VisaLink(address, library)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Backends raise many unrelated types; the stream expects those of a socket."""
    from pyvisa.constants import StatusCode

    try:
        yield
    except OSError:
        raise
    except Exception as error:
        if getattr(error, "error_code", None) == StatusCode.error_timeout:
            raise TimeoutError from error
        raise OSError(str(error) or type(error).__name__) from error


class VisaLink(StreamLink):
    """These transports mark the end of a message themselves, so no read terminator is set."""

    _resource: Any

    def __init__(self, address: str, library: str = "@py") -> None:
        super().__init__(address)
        self._library = library

    def write(self, data: bytes) -> None:
        with _as_os_errors():
            self._resource.timeout = self._timeout_s * 1e3
            self._resource.write_raw(data)

    def _connect(self) -> None:
        import pyvisa

        with _as_os_errors():
            self._resource = pyvisa.ResourceManager(self._library).open_resource(self.address, chunk_size=1 << 20)
            self._resource.clear()  # frees a blocked parser, and drops unread output

    def _disconnect(self) -> None:
        with suppress(OSError), _as_os_errors():
            self._resource.close()

    def _receive(self) -> bytes:
        with _as_os_errors():
            message = bytes(self._resource.read_raw())
        if not message:  # HiSLIP says so at once when its message is used up
            raise TimeoutError
        return message if message.endswith(b"\n") else message + b"\n"
