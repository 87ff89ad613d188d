"""Raw sockets, which also stand in for serial ports, and what the other stream transports share with them."""

import select
import socket
from contextlib import closing
from socketserver import BaseRequestHandler
from typing import Any, Generic, TypeVar

from ..ports import Session, StreamTwin
from ..scpi_syntax import MAX_MESSAGE_BYTES

POLL_S = 0.01
T = TypeVar("T")


class Handler(BaseRequestHandler, Generic[T]):
    request: socket.socket
    server: Any

    def __init__(self, twin: T, *arguments: Any) -> None:
        self.twin = twin
        super().__init__(*arguments)

    def client_has_spoken(self, session: Session) -> bool:
        """False means that it is time to see whether a waiting command has finished."""
        return not session.waiting or bool(select.select([self.request], [], [], POLL_S)[0])

    def receive(self, count: int) -> bytearray:
        if count > MAX_MESSAGE_BYTES:
            raise ConnectionAbortedError
        data = bytearray()
        while len(data) < count:
            if not (piece := self.request.recv(min(count - len(data), 1 << 20))):
                raise ConnectionResetError
            data += piece
        return data


class RawHandler(Handler[StreamTwin]):
    def handle(self) -> None:
        with closing(self.twin.connect()) as session:
            while True:
                data = b""
                if self.client_has_spoken(session) and not (data := self.request.recv(1 << 20)):
                    return
                if reply := session.feed(data):
                    self.request.sendall(reply)
