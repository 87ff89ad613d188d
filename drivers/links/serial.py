"""Serial ports, and pyserial's URLs such as socket://host:port."""

import serial

from .stream import StreamLink


class SerialLink(StreamLink):
    def __init__(self, address: str, baud: int) -> None:
        super().__init__(address)
        self._baud = baud

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def _begin_exchange(self) -> None:
        if self._port.timeout != self._timeout_s:  # each assignment reconfigures the port
            self._port.timeout = self._port.write_timeout = self._timeout_s
        # A port outlives a reconnection, so what is waiting answers an older request.
        self._buffer.clear()
        self._port.reset_input_buffer()

    def _connect(self) -> None:
        try:
            self._port = serial.serial_for_url(self.address, self._baud, exclusive=True, do_not_open=True)
        except ValueError as error:
            raise OSError(str(error)) from error
        self._port.dtr = False  # asserting it reboots some boards
        self._port.open()

    def _disconnect(self) -> None:
        self._port.close()

    def _receive(self) -> bytes:
        if data := self._port.read(max(1, self._port.in_waiting)):
            return data
        raise TimeoutError
