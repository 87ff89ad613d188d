"""A source meter that answers at once, so that only its client is timed. Run alone, it prints its loopback port."""

import socket
import socketserver
import subprocess
import sys
from contextlib import contextmanager

import numpy as np

HOST = "127.0.0.1"
OHMS = 50.0


def noisy_samples(count):
    """Noise has line feeds among its bytes, as a real trace has."""
    return np.random.default_rng(0).normal(0, 3000, count).astype("<i2")


@contextmanager
def serving():
    """The VISA address of one in another process."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"TCPIP::{HOST}::{int(process.stdout.readline())}::SOCKET"
        finally:
            process.terminate()


class _Meter(socketserver.StreamRequestHandler):
    def handle(self):
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        volts, error = 0.0, False
        for line in self.rfile:
            replies = []
            for unit in line.rstrip().split(b";"):
                header, _, argument = unit.partition(b" ")
                if header == b":SOUR:VOLT":
                    volts = float(argument)
                elif header == b":MEAS:CURR?":
                    replies.append(b"%.9E" % (volts / OHMS))
                elif header == b":SYST:ERR?":
                    replies.append(b'-113,"Undefined header"' if error else b'0,"No error"')
                    error = False
                elif header == b"*IDN?":
                    replies.append(b"Loopback,SM1,%d,1" % self.server.server_address[1])
                elif header == b":WAV:DATA?":
                    self.connection.sendall(self.server.block(int(argument)))
                else:
                    error = True
            if replies:
                self.connection.sendall(b";".join(replies) + b"\n")


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    _block = (0, b"")

    def block(self, count):
        if self._block[0] != count:
            data = noisy_samples(count).tobytes()
            self._block = count, b"#%d%d%s\n" % (len(str(len(data))), len(data), data)
        return self._block[1]


if __name__ == "__main__":
    with _Server((HOST, 0), _Meter) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever()
