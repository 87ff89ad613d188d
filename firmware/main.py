"""Runs the EVS on a Raspberry Pi Pico. Copy this file and `evs.py` to the board, and set the pins."""

import time
from binascii import hexlify

import machine
from evs import Board

OUTPUTS = 12
SYNC_PINS = (17,)  # one for every 16 outputs

# The DAC8564 samples on the falling edge: SPI mode 1.
spi = machine.SPI(0, 1_000_000, polarity=0, phase=1, sck=machine.Pin(18), mosi=machine.Pin(19))
uart = machine.UART(0, 115_200, tx=machine.Pin(0), rx=machine.Pin(1), rxbuf=1024)
syncs = [machine.Pin(pin, machine.Pin.OUT, value=1) for pin in SYNC_PINS]

board = Board(spi.write, [pin.value for pin in syncs], OUTPUTS, hexlify(machine.unique_id()).decode())
reset_if_hung = machine.WDT(timeout=2000)  # a reset zeroes the outputs
before = time.ticks_ms()  # type: ignore[attr-defined]
while True:
    reset_if_hung.feed()
    now = time.ticks_ms()  # type: ignore[attr-defined]
    board.tick(time.ticks_diff(now, before))  # type: ignore[attr-defined]
    before = now
    if uart.any():
        uart.write(board.feed(uart.read()))
