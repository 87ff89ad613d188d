"""Damaged input for each parser of ours: it works, or raises an error that is meant to be read. Seeded."""

import json
import random
from binascii import crc32
from contextlib import suppress

import numpy as np
import pytest

from lightloop import drivers
from lightloop.app.spectrum_files import read_spectrum
from lightloop.app.tables import read_inputs, read_weights
from lightloop.drivers import FilterProfile, InputError, LightloopError, Passband, Waveform
from lightloop.firmware.evs import Board
from lightloop.lab import Lab
from lightloop.lab.config import STARTER
from lightloop.sims.ports import Line, Session

pytestmark = pytest.mark.filterwarnings("error")
ODD = [
    b"",
    b"-",
    b"0",
    b"-1",
    b"1e999",
    b"nan",
    b"9" * 30,
    b"1e-320",
    b",",
    b";",
    b"\n",
    b'"',
    b"#",
    b"#0",
    b"#9",
    b"\xff",
    b"[]",
    b"{}",
    b"null",
    b"MAX",
]
YOKOGAWA = b'70BCSV\r\n2\r\n"WLFREQ", 1\r\n"BASEL",0\r\n"[TRACE DATA]"\r\n'


def mutate(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, min(len(data), rng.choice([12, 1100, len(data)])))
        data[at : at + rng.choice([0, 1, 1, 3, 9, 9999])] = rng.choice([*ODD, rng.randbytes(1), rng.randbytes(8)])
    return bytes(data)


class Mutating(Line):
    """Damages one reply in eight, and keeps what was asked."""

    def __init__(self):
        self.rng, self.share, self.asked = random.Random(0), 0, []

    def damage(self, reply):
        return mutate(self.rng, reply) if reply and self.rng.random() < self.share else reply

    def carry(self, open_session):
        inner, outer = open_session(), Session()
        outer.feed = lambda data: self.asked.append(data) or self.damage(inner.feed(data))
        outer.close = inner.close
        return outer

    def answer(self, respond):
        status, body = respond()
        return status, self.damage(body)


def use_scope(scope):
    scope.configure(channel=1, window_s=(0, 2e-9), trigger=None, averages=2)
    scope.capture()
    scope.configure(channel=[1, 2], window_s=(0, 2e-9), trigger=None)
    scope.capture_segments(2)


USES = {
    "radar_awg": (drivers.M8195A, {}, lambda awg: awg.play({1: Waveform(np.zeros(1280), 0.5)}) and awg.segments()),
    "frequency_awg": (drivers.M8194A, {}, lambda awg: awg.rehearse({1: Waveform(np.zeros(128), 0.5)})),
    "scope": (drivers.Infiniium, {}, use_scope),
    "radar_osa": (drivers.AQ6370, {}, lambda osa: osa.sweep(1550, 1550.2)),
    "frequency_osa": (drivers.WaveAnalyzer, {}, lambda osa: osa.sweep(1550, 1550.02, averages=2)),
    "filter_0": (drivers.WaveShaper, {}, lambda shaper: shaper.load([Passband(194, 10)]) and shaper.profile()),
    "evs": (drivers.Evs, {"max_volts": 9}, lambda evs: evs.set_output(1, 1)),
    "delay_1": (drivers.MDL002, {}, lambda line: line.move_to(0.5)),
}


@pytest.mark.parametrize("name", USES)
def test_drivers_given_damaged_replies(rig, name):
    driver, options, use = USES[name]
    line = rig.twins[name].line = Mutating()
    worked = 0
    for line.share in [0.01, 0.05, 0.3] * (15 if name == "filter_0" else 100):
        with suppress(LightloopError), driver(rig.link(name), clock=rig.clock, **options) as instrument:
            use(instrument)
            worked += 1
    assert 0 < worked < 300


@pytest.mark.parametrize("name", ["radar_awg", "frequency_awg", "scope", "radar_osa", "delay_1"])
def test_twins_given_damaged_commands(rig, name):
    (driver, options, use), twin = USES[name], rig.twins[name]
    line = twin.line = Mutating()
    with driver(rig.link(name), clock=rig.clock, **options) as instrument:
        use(instrument)
    twin.line, rng = Line(), random.Random(1)
    headers = [
        spec.replace("#", "").replace("[", "").replace("]", "").encode() for spec in getattr(twin, "headers", list)()
    ]
    for _ in range(3000):
        message = rng.choice(line.asked)
        if headers and rng.random() < 0.5:
            message = (
                rng.choice(headers) + b" " + b",".join(rng.choices([*ODD, b"1", b"TRA"], k=rng.randint(0, 3))) + b"\n"
            )
        else:
            message = mutate(rng, message)
        session = twin.connect(framed=True)
        session.feed(message)
        session.device_clear()
    twin.power_cycle()
    with driver(rig.link(name), clock=rig.clock, **options) as instrument:
        use(instrument)


def test_the_waveshapers_twin_given_damaged_profiles(rig):
    rng, wsp = random.Random(2), "".join(f"194.{n:03}\t0\t0\t1\n" for n in range(12))
    bodies = [{"type": "wsp", "wsp": wsp}, {"type": "gaussian", "port": 1, "center": 194, "bandwidth": 0.1, "attn": 0}]
    replies = [
        rig.twins["filter_0"].request(
            "POST", "/waveshaper/loadprofile", mutate(rng, json.dumps(rng.choice(bodies)).encode())
        )
        for _ in range(2000)
    ]
    assert {json.loads(reply)["rc"] for _, reply in replies} >= {0, -32, -33}


def test_no_frame_takes_the_firmware_past_its_limit_and_no_damaged_one_moves_it():
    rng, board = random.Random(3), Board(lambda word: None, [lambda level: None], 3, "fuzz")
    board.limit = 100
    for _ in range(5000):
        body = mutate(rng, b"7 SET %d 50 100" % rng.randint(0, 120))
        board.feed(b"%s*%08X\n" % (body, crc32(body)))
        assert all(0 <= code <= 100 for code in board.codes)
        before, good = board.codes, b"8 SET 1 2 3*%08X" % crc32(b"8 SET 1 2 3")
        if good not in (damaged := mutate(rng, good)):
            board.feed(damaged + b"\n")
            assert board.codes is before


@pytest.mark.parametrize(
    ("read", "text", "tries"),
    [
        (FilterProfile.read_wsp, b"".join(b"194.%03d\t0.5\t1\t1\n" % n for n in range(12)), 1500),
        (lambda path: FilterProfile.read_ucf(path, 194, 100), b"-0.1\t60\t0\n0\t0\t0\n0.1\t60\t0\n", 1500),
        (read_weights, b"park,0.5,1\n0.2,0,park\n", 1500),
        (read_inputs, b"a;b\n0,5;1\n-2;3\n", 1500),
        (read_spectrum, b"nm;drop dB;thru\n" + b"".join(b"1550,%02d;-3,5;0,1\n" % n for n in range(14)), 1000),
        (read_spectrum, YOKOGAWA + b"".join(b"193.%02d, 1.0E-003\r\n" % (20 - n) for n in range(14)), 1000),
        (Lab, STARTER.read_bytes(), 300),
    ],
    ids=["wsp", "ucf", "weights", "inputs", "spectrum", "yokogawa", "lab.yaml"],
)
def test_damaged_files(tmp_path, read, text, tries):
    rng, refused = random.Random(4), 0
    for _ in range(tries):
        (tmp_path / "file").write_bytes(mutate(rng, text))
        try:
            read(tmp_path / "file")
        except InputError:
            refused += 1
    assert tries / 10 < refused < tries
