"""Links to something in this process that speaks an instrument's bytes."""

from collections.abc import Callable
from typing import Protocol

from ..errors import LinkError, LinkTimeout
from .stream import StreamLink


class Session(Protocol):
    def feed(self, data: bytes) -> bytes:
        """Take bytes, and give those sent back."""

    def close(self) -> None: ...


class DirectLink(StreamLink):
    shared = False

    def __init__(self, connect: Callable[[], Session], address: str = "sim") -> None:
        super().__init__(address)
        self._new_session = connect
        self._replies = b""

    def _connect(self) -> None:
        self._session, self._replies = self._new_session(), b""

    def _disconnect(self) -> None:
        self._session.close()

    def _spoilt(self) -> bool:
        return bool(self._replies)

    def _send(self, data: bytes, timeout_s: float) -> None:
        self._replies += self._session.feed(data)

    def _receive(self, deadline: float) -> bytes:
        replies, self._replies = self._replies, b""
        if not replies:
            raise TimeoutError
        return replies


class DirectHttp:
    shared = False

    def __init__(self, answer: Callable[[str, str, bytes], tuple[int, bytes]], address: str = "sim") -> None:
        self.address, self._answer = address, answer

    def request(self, method: str, path: str, body: bytes = b"", timeout_s: float = 20.0) -> tuple[int, bytes]:
        try:
            return self._answer(method, path, body)
        except TimeoutError:
            raise LinkTimeout(f"no answer within {timeout_s:g} s") from None
        except ConnectionError as error:
            raise LinkError(str(error)) from error

    def close(self) -> None:
        pass
