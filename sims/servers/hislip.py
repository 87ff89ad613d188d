"""HiSLIP 1.0 in synchronised mode: one connection for messages, and one for the device clear and the status byte."""

import itertools
import struct
from dataclasses import dataclass

from ..ports import Session
from ..scpi import ScpiTwin
from ..scpi_syntax import MAX_MESSAGE_BYTES
from .raw import Handler

_HEADER = struct.Struct("!2sBBIQ")
INITIALIZE, FATAL_ERROR, ERROR, LOCK, DATA, DATA_END, CLEAR_COMPLETE, REMOTE_LOCAL, TRIGGER = (
    0,
    2,
    3,
    4,
    6,
    7,
    8,
    10,
    12,
)
MAX_SIZE, ASYNC_INITIALIZE, CLEAR, STATUS, CLEAR_ACKNOWLEDGE, LOCK_INFO = 15, 17, 19, 21, 23, 24
_IDS = itertools.count(1)


@dataclass
class _Client:
    session: Session
    max_bytes: int = 1 << 20
    unread: bool = False  # a reply has gone out, and the client has not said that it read it
    clearing: bool = False


class HislipHandler(Handler[ScpiTwin]):
    """The answer to most kinds of message is the kind after it."""

    def handle(self) -> None:
        kind, _, parameter, _ = self._read()
        if kind == INITIALIZE:
            number, client = next(_IDS) % 0x10000, _Client(self.twin.connect(framed=True))
            self.server.sessions[number] = client
            try:
                self._write(kind + 1, parameter=0x0100 << 16 | number)
                self._messages(client)
            finally:
                del self.server.sessions[number]
        elif kind == ASYNC_INITIALIZE and parameter in self.server.sessions:
            self._write(kind + 1)
            self._controls(self.server.sessions[parameter])
        else:
            self._write(FATAL_ERROR, control=3)

    def _messages(self, client: _Client) -> None:
        message, message_id = bytearray(), 0
        while len(message) <= MAX_MESSAGE_BYTES:
            data = b""
            if self.client_has_spoken(client.session):
                kind, was_read, parameter, payload = self._read()
                if kind == CLEAR_COMPLETE:
                    client.session.device_clear()
                    message.clear()
                    client.clearing = client.unread = False
                    self._write(kind + 1)
                elif kind not in (DATA, DATA_END, TRIGGER):
                    self._write(ERROR, control=1)
                elif not client.clearing:
                    if client.unread and not was_read:
                        self.twin.queue_error(-410)
                    client.unread, message_id = False, parameter
                    message += b"*TRG" if kind == TRIGGER else payload
                    if kind != DATA:
                        data, message = bytes(message), bytearray()
            if (reply := client.session.feed(data)) and not client.clearing:
                client.unread = True
                for start in range(0, len(reply), size := max(client.max_bytes - _HEADER.size, 1)):
                    kind = DATA if start + size < len(reply) else DATA_END
                    self._write(kind, parameter=message_id, payload=reply[start : start + size])

    def _controls(self, client: _Client) -> None:
        while True:
            kind, control, _, payload = self._read()
            if kind == MAX_SIZE:
                client.max_bytes = int.from_bytes(payload)
                self._write(kind + 1, payload=(1 << 20).to_bytes(8))
            elif kind == CLEAR:
                client.clearing = True
                self._write(CLEAR_ACKNOWLEDGE)
            elif kind == STATUS:
                client.unread &= not control
                self._write(kind + 1, control=self.twin.status_byte() | 16 * client.unread)
            elif kind in (LOCK, LOCK_INFO, REMOTE_LOCAL):  # a lock is granted, and not enforced
                self._write(kind + 1, control=int(kind == LOCK))
            else:
                self._write(ERROR, control=1)

    def _read(self) -> tuple[int, int, int, bytearray]:
        mark, kind, control, parameter, size = _HEADER.unpack(self.receive(_HEADER.size))
        if mark != b"HS":
            self._write(FATAL_ERROR, control=1)
            raise ConnectionAbortedError
        return kind, control, parameter, self.receive(size)

    def _write(self, kind: int, control: int = 0, parameter: int = 0, payload: bytes = b"") -> None:
        self.request.sendall(_HEADER.pack(b"HS", kind, control, parameter, len(payload)) + payload)
