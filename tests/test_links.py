"""Links over real loopback sockets."""

import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lightloop import drivers
from lightloop.lab.twins import build_twins
from lightloop.sims.clocks import VirtualClock
from lightloop.sims.ports import StreamTwin
from lightloop.sims.server import TwinServer


@pytest.fixture
def twins(lab):
    return build_twins(lab.config, "radar", 0, VirtualClock()).twins


@pytest.fixture
def serve():
    servers = []

    def start(twin):
        servers.append(TwinServer())
        return servers[-1].start(twin)

    yield start
    for server in servers:
        server.stop()


def test_a_late_reply_never_answers_the_next_query(twins, serve):
    twins["radar_awg"].on(":SLOW?", lambda: time.sleep(0.3) or "late")
    with drivers.M8195A(serve(twins["radar_awg"])) as awg:
        with pytest.raises(drivers.LinkTimeout):
            awg.query(":SLOW?", timeout_s=0.05)
        assert awg.query("*OPT?") == "004"


def test_threads_get_their_own_answers(twins, serve):
    twins["radar_awg"].on(":ECHO?", lambda word: word)
    with drivers.M8195A(serve(twins["radar_awg"])) as awg, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: int(awg.query(f":ECHO? {n}")), range(200))) == list(range(200))


def test_a_large_block_full_of_newlines_arrives_whole(twins, serve):
    payload = b'\n#;"' * 300_000
    twins["radar_awg"].on(":BLOCK?", lambda: b"#71200000" + payload)
    with drivers.M8195A(serve(twins["radar_awg"])) as awg:
        assert awg.query_block(":BLOCK?") == payload
        assert awg.query("*OPT?") == "004"


@pytest.mark.parametrize(
    ("driver", "address"),
    [
        (drivers.Infiniium, "TCPIP::127.0.0.1::{}::SOCKET"),
        (drivers.Infiniium, "TCPIP::127.0.0.1::hislip0,{}::INSTR"),
        (drivers.MDL002, "socket://127.0.0.1:{}"),
        (drivers.WaveShaper, "http://127.0.0.1:{}"),
    ],
)
def test_an_absent_instrument_is_named_with_its_address(driver, address):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = address.format(unused.getsockname()[1])
        with pytest.raises(drivers.LinkError, match=f"^mine at {address}: "):
            driver(address, name="mine")


class Hislip(StreamTwin):
    """Enough of IVI-6.1 to carry a twin's messages."""

    HEADER = struct.Struct("!2sBBIQ")

    def __init__(self, twin):
        self.twin, self.local = twin, threading.local()

    def connect(self):
        self.local.buffer, self.local.session = b"", self.twin.connect()
        return self

    def feed(self, data):
        local, replies = self.local, b""
        local.buffer += data
        while len(local.buffer) >= 16:
            _, kind, _, parameter, size = self.HEADER.unpack_from(local.buffer)
            if len(local.buffer) < 16 + size:
                break
            payload, local.buffer = local.buffer[16 : 16 + size], local.buffer[16 + size :]
            if kind in (6, 7):  # Data, DataEnd
                kind, payload = 7, local.session.feed(payload)
                if not payload:
                    continue
            else:  # Initialize, AsyncInitialize, AsyncMaxMsgSize, AsyncDeviceClear, DeviceClearComplete
                kind, parameter, payload = (
                    {0: 1, 17: 18, 15: 16, 19: 23, 8: 9}[kind],
                    int(kind == 0) << 24,
                    payload * (kind == 15),
                )
            replies += self.HEADER.pack(b"HS", kind, 0, parameter, len(payload)) + payload
        return replies


def test_a_waveform_and_its_trace_travel_through_pyvisa(twins, serve):
    def address(name):
        return f"TCPIP::127.0.0.1::hislip0,{serve(Hislip(twins[name])).split('::')[2]}::INSTR"

    with drivers.M8195A(address("radar_awg")) as awg, drivers.Infiniium(address("scope")) as scope:
        awg.play({1: drivers.Waveform(np.full(2560, 10 / 127), 0.5)}, sync=True)  # every byte a newline
        assert awg.query(":TRAC1:CAT?") == "1,2560"
        twins["radar_awg"].TERMINATOR = b""  # the transport's own end mark is enough
        assert awg.query("*OPT?") == "004"
        scope.configure(channel=1, range_v=(-0.1, 0.2), window_s=(0, 1e-6), trigger="AUX", trigger_level_v=0)
        assert scope.capture().volts.size > 20_000
