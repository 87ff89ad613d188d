"""VXI-11's core channel, with one link for each connection. There is no port mapper: the address has the port."""

import struct
import time

from ..scpi import ScpiTwin
from ..scpi_syntax import MAX_MESSAGE_BYTES
from .raw import POLL_S, Handler

_CORE_PROGRAM = 0x0607AF
CREATE_LINK, WRITE, READ, READ_STATUS, TRIGGER, CLEAR = range(10, 16)
_ACCEPTED = (16, 17, 18, 19, 23)  # remote, local, lock, unlock and destroy
_NOT_SUPPORTED, _IO_TIMEOUT = 8, 15
_END_FLAG, _TERMINATOR_FLAG = 8, 128
_LAST_FRAGMENT = 1 << 31


def _words(*values: int) -> bytes:
    return struct.pack(f"!{len(values)}I", *values)


class Vxi11Handler(Handler[ScpiTwin]):
    def handle(self) -> None:
        self._session = self.twin.connect(framed=True)
        self._input, self._output = bytearray(), bytearray()
        while len(self._input) <= MAX_MESSAGE_BYTES:
            call = self._record()
            try:
                number, _, _, program, _, procedure = struct.unpack_from("!6I", call)
                start = 24
                for _ in ("credentials", "verifier"):
                    start += 8 + -(-struct.unpack_from("!I", call, start + 4)[0] // 4) * 4
                result = _words(0) + self._answer(procedure, call[start:]) if program == _CORE_PROGRAM else _words(1)
            except struct.error:
                return
            reply = _words(number, 1, 0, 0, 0) + result
            self.request.sendall(_words(_LAST_FRAGMENT | len(reply)) + reply)

    def _record(self) -> bytearray:
        record, mark = bytearray(), 0
        while not mark & _LAST_FRAGMENT and len(record) <= MAX_MESSAGE_BYTES:
            mark = int.from_bytes(self.receive(4))
            record += self.receive(mark & ~_LAST_FRAGMENT)
        return record

    def _answer(self, procedure: int, arguments: bytearray) -> bytes:
        if procedure == CREATE_LINK:
            return _words(0, 1, 0, 1 << 20)
        if procedure == WRITE:
            flags, size = struct.unpack_from("!2I", arguments, 12)
            if self._output:
                self._output.clear()
                self.twin.queue_error(-410)
            self._input += arguments[20 : 20 + size]
            if flags & _END_FLAG:
                self._output += self._session.feed(bytes(self._input))
                self._input.clear()
            return _words(0, size)
        if procedure == READ:
            return self._read(*struct.unpack_from("!4x2I4x2I", arguments))
        if procedure == READ_STATUS:
            return _words(0, self.twin.status_byte() | 16 * bool(self._output))
        if procedure == TRIGGER:
            self._output += self._session.feed(b"*TRG")
        elif procedure == CLEAR:
            self._session.device_clear()
            self._input, self._output = bytearray(), bytearray()
        elif procedure not in _ACCEPTED:
            return _words(_NOT_SUPPORTED) if procedure else b""
        return _words(0)

    def _read(self, size: int, timeout_ms: int, flags: int, terminator: int) -> bytes:
        deadline = time.monotonic() + timeout_ms / 1e3
        while not self._output:
            if time.monotonic() > deadline:
                if not self._session.waiting:
                    self.twin.queue_error(-420)
                return _words(_IO_TIMEOUT, 0, 0)
            time.sleep(POLL_S)
            self._output += self._session.feed(b"")
        found = self._output.find(terminator & 0xFF, 0, size) + 1 if flags & _TERMINATOR_FLAG else 0
        data = bytes(self._output[: found or size])
        del self._output[: len(data)]
        reasons = (len(data) == size) | 2 * bool(found) | 4 * (not self._output)
        return _words(0, reasons, len(data)) + data + bytes(-len(data) % 4)
