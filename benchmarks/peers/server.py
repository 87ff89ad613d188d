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
        volts, error, send = 0.0, False, self.connection.sendall
        for line in self.rfile:
            header, _, argument = line.strip().partition(b" ")
            if header == b":SOUR:VOLT":
                volts = float(argument)
            elif header == b":MEAS:CURR?":
                send(b"%.9E\n" % (volts / OHMS))
            elif header == b":SYST:ERR?":
                send(b'-113,"Undefined header"\n' if error else b'0,"No error"\n')
                error = False
            elif header == b":WAV:DATA?":
                send(self.server.block(int(argument)))
            elif header == b"*IDN?":
                send(b"Loopback,SM1,%d,1\n" % self.server.server_address[1])
            else:
                error = True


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
