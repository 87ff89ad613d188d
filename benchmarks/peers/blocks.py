"""One binary block. Each gives a function of the number of samples, which reads them into an int16 array."""

import socket
from contextlib import closing, contextmanager

import numpy as np
import pyvisa

from .server import HOST
from .sweeps import SourceMeter

_CHUNK_BYTES = 1 << 20


@contextmanager
def with_lightloop(address):
    with closing(SourceMeter(address)) as meter:
        yield lambda count: np.frombuffer(meter.query_block(f":WAV:DATA? {count}"), "<i2")


@contextmanager
def with_pyvisa(address, tuned, patched=False):
    manager = pyvisa.ResourceManager("@py")
    with manager.open_resource(address, read_termination="\n", write_termination="\n", timeout=60_000) as meter:

        def as_installed(count):
            return meter.query_binary_values(f":WAV:DATA? {count}", "h", container=np.array)

        def by_count(count):
            meter.write(f":WAV:DATA? {count}")
            size = int(meter.read_bytes(int(meter.read_bytes(2)[1:])))
            return np.frombuffer(meter.read_bytes(size + 1, _CHUNK_BYTES), "<i2", size // 2)

        if tuned:
            meter.read_termination = None
        if patched:  # it takes 4 kB from the socket at a time, and has no setting for that
            meter.visalib.sessions[meter.session].max_recv_size = _CHUNK_BYTES
        yield by_count if tuned else as_installed


@contextmanager
def with_socket(address):
    """The floor: the size is known, and the memory is used again."""
    spaces = {}
    with socket.create_connection((HOST, int(address.split("::")[2]))) as link:

        def read(count):
            head = 2 + len(str(2 * count))
            if count not in spaces:
                spaces[count] = memoryview(bytearray(head + 2 * count + 1))
            link.sendall(b":WAV:DATA? %d\n" % count)
            left = spaces[count]
            while left:
                left = left[link.recv_into(left) :]
            return np.frombuffer(spaces[count], "<i2", count, head)

        yield read
