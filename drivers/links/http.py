"""Plain HTTP, straight to the instrument: no proxy, redirect or silent retry."""

from typing import Protocol

from ..errors import LinkError, LinkTimeout

_CONNECT_TIMEOUT_S = 3.0


class HttpLink(Protocol):
    shared: bool  # whether other processes can reach the same instrument

    @property
    def address(self) -> str: ...

    def request(self, method: str, path: str, body: bytes = b"", timeout_s: float = 20.0) -> tuple[int, bytes]:
        """The status and body of the reply."""

    def close(self) -> None: ...


class NetworkHttp:
    shared = True

    def __init__(self, address: str) -> None:
        import urllib3

        self.address = (address if "://" in address else f"http://{address}").rstrip("/")
        self._errors, self._timeout = urllib3.exceptions, urllib3.Timeout
        self._pool = urllib3.PoolManager(retries=False)

    def request(self, method: str, path: str, body: bytes = b"", timeout_s: float = 20.0) -> tuple[int, bytes]:
        try:
            timeout = self._timeout(connect=_CONNECT_TIMEOUT_S, read=timeout_s)
            reply = self._pool.request(method, self.address + path, body=body or None, timeout=timeout)
        except self._errors.ReadTimeoutError as error:  # urllib3 drops that connection, and the late reply with it
            raise LinkTimeout(f"no answer within {timeout_s:g} s") from error
        except self._errors.HTTPError as error:
            raise LinkError(str(error.__cause__ or error)) from error
        return reply.status, reply.data

    def close(self) -> None:
        self._pool.clear()
