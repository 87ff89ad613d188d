"""Runs firmware/main.py under MicroPython's Unix port, with stand-ins for the Pico's peripherals.

The UART is standard input and output. Each level of a SYNC pin, and each SPI write, is a line on standard error.
"""

import select
import sys


class Pin:
    OUT = 1

    def __init__(self, number, mode=None, value=None):
        self.number = number

    def value(self, level):
        print("sync", level, file=sys.stderr)


class SPI:
    def __init__(self, bus, rate, polarity, phase, sck, mosi):
        print("mode", 2 * polarity + phase, file=sys.stderr)

    def write(self, data):
        print("data", data.hex(), file=sys.stderr)


class UART:
    def __init__(self, number, baud, tx, rx, rxbuf):
        self.poller = select.poll()
        self.poller.register(sys.stdin, select.POLLIN)

    def any(self):
        return len(self.poller.poll(2))

    def read(self):
        return sys.stdin.buffer.read(1) or sys.exit()

    def write(self, data):
        sys.stdout.buffer.write(data)


class WDT:
    def __init__(self, timeout):
        pass

    def feed(self):
        pass


class Machine:
    Pin, SPI, UART, WDT = Pin, SPI, UART, WDT

    def unique_id(self):
        return b"\xe6\x61"


sys.modules["machine"] = Machine()
sys.path.insert(0, sys.argv[1])
__import__("main")
