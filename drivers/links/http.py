"""Plain HTTP, straight to the instrument: no proxy, redirect or silent retry."""

from typing import Protocol

from ..errors import LinkError


class HttpLink(Protocol):
    @property
    def address(self) -> str: ...

    def request(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        """The status and body of the reply."""

    def close(self) -> None: ...


class NetworkHttp:
    def __init__(self, address: str, timeout_s: float = 20.0) -> None:
        import urllib3

        self.address = address.rstrip("/")
        self._errors = urllib3.exceptions.HTTPError
        self._pool = urllib3.PoolManager(timeout=urllib3.Timeout(connect=5.0, read=timeout_s), retries=False)

    def request(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        try:
            reply = self._pool.request(method, self.address + path, body=body or None)
        except self._errors as error:
            raise LinkError(str(error.__cause__ or error)) from error
        return reply.status, reply.data

    def close(self) -> None:
        self._pool.clear()
