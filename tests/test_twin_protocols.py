"""Twins against raw bytes, with no driver involved."""

import json
import math
import random
import struct
from contextlib import closing

import numpy as np
import pytest

from lightloop.lab.twins import build_twins
from lightloop.sims.clocks import VirtualClock
from lightloop.sims.instruments.dac8564 import Dac8564Bus


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def twins(lab, clock):
    return build_twins(lab.config, "radar", 0, clock).twins | build_twins(lab.config, "frequency", 0, clock).twins


def talk(twin):
    session = twin.connect()
    return lambda message: session.feed(message.encode("latin-1") + b"\n").decode("latin-1").strip()


def test_scpi_takes_long_short_and_relative_headers(twins):
    ask = talk(twins["radar_awg"])
    ask("source:voltage2:level:immediate:amplitude 300mV; OFFS 0.1;*WAI;:freq:rast 60GHz;")
    assert [float(value) for value in ask(":VOLT2?;:VOLT2:OFFS?;:VOLT?;:FREQ:RAST?").split(";")] == [
        0.3,
        0.1,
        0.5,
        60e9,
    ]
    assert ask(":SYST:ERR?") == '0,"No error"'


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (":VOLTA 0.5", -113),
        (":VOLT5 0.5", -114),
        (":VOLT", -109),
        (":VOLT 0.5,1", -108),
        (":VOLT high", -104),
        (":VOLT 1.1", -222),
        (":INST:DACM TRIPLE", -141),
        (":VOLT 0.5Hz", -131),
        (":VOLT 1;:VOLT:OFFS 3", -222),
        (":TRAC1:DEF 1,1281", -222),
        (":TRAC1:DEF 1,1024", -222),
        (":TRAC1:DEF 1,,0", -109),
        (":TRAC2:DEF 1,128", -221),
        (":TRAC1:DEF 1,1280;DEF 1,1280", -221),
        (":TRAC1:MMOD INT;DEF 2,128", -222),
        (":INST:DACM DUAL;:TRAC4:MMOD EXT;DEF 1,1280", -221),
        (":TRAC1:DEF 1,1536;:TRAC1:DATA 1,1536,#11x", -223),
        (":TRAC1:DEF 1,1280;DATA 1,256,#11x", -222),
        (":TRAC1:DEF 1,1280;DATA 1,1024,1;DATA 1,512,1", -222),
        (":TRAC1:DEF 1,1280;NAME 1,bare", -104),
        (":TRAC1:DEF 1,1280;DATA 1,0#11x", -104),
        (":TRAC1:DEL 1", -222),
        (":TRAC1:DEF 1,1280;:INIT:IMM;:TRAC1:DEL 1", -221),
        (":INIT:IMM;:INST:DACM FOUR", -221),
        (":ROSC:SOUR EXT;:INIT:IMM", -221),
    ],
)
def test_awg_refuses_what_the_instrument_refuses(twins, message, code):
    ask = talk(twins["radar_awg"])
    assert ask(message) == ""
    assert ask(":SYST:ERR?").startswith(f"{code},")


def test_error_queue_overflows_at_30(twins):
    ask = talk(twins["frequency_awg"])
    for _ in range(40):
        ask(":FREQ:RAST 105e9")  # between two bands
    assert [int(ask(":SYST:ERR?").split(",")[0]) for _ in range(31)] == [-222] * 29 + [-350, 0]


def test_a_block_is_taken_by_its_count_one_byte_at_a_time(twins):
    session, payload = twins["radar_awg"].connect(), b'\n;,#"9\n1' * 16
    message = b":TRAC:MMOD INT;DEF 1,128;DATA 1,0,#3128" + payload + b";:SYST:ERR?\n"
    assert b"".join(session.feed(bytes([byte])) for byte in message) == b'0,"No error"\n'
    assert session.feed(b":TRAC:DATA:BLOC? 1,0,128\n") == b"#3128" + payload + b"\n"


def test_scpi_has_limits_quotes_indefinite_blocks_and_status(twins):
    ask = talk(twins["radar_awg"])
    assert [float(hz) for hz in ask(":FREQ:RAST? MIN;RAST MAX;RAST?").split(";")] == [53.76e9, 65e9]
    assert ask(":TRAC:DEF:NEW? 1280,0;:TRAC:NAME 1,'a;#15\"b';NAME? 1") == '1;"a;#15""b"'
    assert ask(":TRAC:DATA 1,0,#0AB\n:TRAC:DATA? 1,0,3") == "65,66,0"
    assert ask("*ESE 1;*SRE 32;*OPC;*STB?;*ESR?;*STB?") == "96;1;0"
    assert ask(":NOPE;:VOLT 1\n*STB?;:VOLT?;*RST;*STB?") == "4;+5.000000000000E-01;4"
    assert ":TRACe#:DEFine" in ask(":SYST:HELP:HEAD?")
    assert talk(twins["frequency_awg"])(":INIT:CONT 0\n:SYST:ERR?").startswith("-113,")


def test_scope_has_the_infiniiums_defaults_and_traps(twins, clock):
    ask = talk(twins["scope"])
    assert ask(":WAV:FORM?;BYT?;:SYST:ERR?") == "ASC;MSBF;0"
    assert ask(":SYST:HEAD ON;:WAV:FORM?;:SYST:HEAD OFF") == ":WAV:FORM ASC"
    clock.sleep(0.1)
    assert ask(":STOP;:SING;:ADER?;:ADER?") == "1;0"  # the first is left from when it ran
    clock.sleep(0.1)
    assert ask(":ADER?;:ADER?") == "1;0"
    assert len(ask(":WAV:PRE?").split(",")) == 24
    assert ask(":WAV:FORM WORD;STR 1;DATA?;*OPC?").startswith("#0")
    assert ask(":SYST:ERR?;:CHAN1:SCAL 9;SCAL?;:SYST:ERR?") == "-440;+1.000000000000E+00;0"
    assert ask(":ACQ:POIN 100;:DIG;:WAV:POIN?;:ACQ:INT 0;:DIG;:WAV:POIN?") == "1600;100"
    assert ask(":ACQ:POIN AUTO;SRAT?;:CHAN2:DISP 1;:ACQ:SRAT?") == "+2.000000000000E+10;+1.000000000000E+10"
    assert ask(":TRIG:SWE TRIG;:DIG;*OPC?") + talk(twins["scope"])("*IDN?") == ""  # hung, for want of a trigger


def test_aq6370_needs_its_login_and_flags_a_finished_sweep(twins, clock):
    for opening in (b"*IDN?\n", b'OPEN "stranger"\nguess\n'):
        with closing(twins["radar_osa"].connect()) as session, pytest.raises(ConnectionError):
            session.feed(opening)
    ask = talk(twins["radar_osa"])
    with pytest.raises(ConnectionError):
        twins["radar_osa"].connect()  # one client at a time
    assert (ask('OPEN "anonymous"'), ask(" ")) == ("AUTHENTICATE CRAM-MD5.", "READY")
    assert ask(":SENS:WAV:CENT 1550NM;CENT?;:SENS:SENS NORM;SENS?") == "+1.55000000E-006;6"
    assert ask(":INIT;:STAT:OPER:EVEN?;:TRAC:SNUM? TRA") == "0;0"
    clock.sleep(1)
    assert ask(":STAT:OPER:EVEN?;:STAT:OPER:EVEN?") == "1;0"
    assert ask(":FORM REAL,64;:TRAC:X? TRA").startswith("#42008")  # five points in each resolution


def test_waveanalyzer_repeats_its_last_sweep(twins, clock):
    def get(path):
        return twins["frequency_osa"].request("GET", path)[1]

    get("/wanl/scan/193500000/200000/Normal")
    assert json.loads(get("/wanl/scan/info"))["scanid"] == 0
    clock.sleep(0.1)
    first = get("/wanl/lineardata/bin")
    assert first == get("/wanl/lineardata/bin")
    assert (len(first), struct.unpack_from("<i", first, 1000)) == (1000 + 20 * 10_001, (193_400_000,))
    clock.sleep(0.1)
    second = get("/wanl/lineardata/bin")
    assert first[1000:] != second[1000:]
    mhz, mw = struct.unpack_from("<if", second, 1000)
    row = json.loads(get("/wanl/data/json"))["data"][0]
    assert row[:2] == [mhz, pytest.approx(1e4 * math.log10(abs(mw)), abs=1)]
    assert list(struct.unpack_from("<4i", get("/wanl/data/bin"), 1000)) == row


@pytest.mark.parametrize(
    ("start", "step", "rows", "values", "code"),
    [
        (194, 0.001, 10, "0 -0.0 1", 0),
        (194, 0.001, 10, "0 0 5", -29),
        (190, 0.001, 10, "0 0 1", -30),
        (194, 0.001, 10, "-1 0 1", -31),
        (194, 0.001, 10, "0 x 1", -32),
        (194, 0.002, 10, "0 0 1", -33),
        (194, 0.001, 9, "0 0 1", -34),
    ],
)
def test_waveshaper_checks_a_profile(twins, start, step, rows, values, code):
    wsp = "".join(f"{start + step * row:.3f} {values}\r\n" for row in range(rows))
    _, reply = twins["filter_0"].request("POST", "/waveshaper/loadprofile", json.dumps({"type": "wsp", "wsp": wsp}))
    assert json.loads(reply)["rc"] == code


@pytest.mark.parametrize("row", [0, 256, 257, 700, 999])
def test_waveshaper_reads_each_row_of_a_profile_that_is_nearly_the_last_one(twins, row):
    def load(values):
        lines = [f"{194 + n / 1000:.3f} {values if n == row else '0 0 1'}\r\n" for n in range(1000)]
        body = json.dumps({"type": "wsp", "wsp": "".join(lines) + "\n" * 600})
        return json.loads(twins["filter_0"].request("POST", "/waveshaper/loadprofile", body)[1])["rc"]

    assert [load(values) for values in ("0 0 1", "0 x 1", "0 0", "-1 0 1", "7.5 2 1")] == [0, -32, -32, -31, 0]
    held = np.loadtxt(twins["filter_0"].request("GET", "/waveshaper/getprofile")[1].splitlines())
    assert held[(held[:, 3] == 1) & (held[:, 1] > 0)].tolist() == [[pytest.approx(194 + row / 1000), 7.5, 2, 1]]


def test_mdl002_moves_at_32_ps_a_second(twins, clock):
    feed = twins["delay_1"].connect().feed
    assert feed(b"_ABS_561$_abs_320.0$") == b"NOOK"
    clock.sleep(5)
    assert float(feed(b"_redabs_$")[4:-2]) == pytest.approx(160, abs=2)


def send(bus, *words, bits=24):
    for word in words:
        bus.sync(0)
        for bit in f"{int(word, 16):024b}11"[:bits]:
            bus.clock(int(bit), 1)
        bus.sync(1)


def test_dac8564_follows_its_data_sheets_words():
    bus = Dac8564Bus()
    send(bus, "108000", "94FFFF", "421234")
    assert (bus.outputs[0, 0], bus.outputs[2, 2], bus.outputs[1, 1]) == (0x8000, 0xFFFF, 0)
    send(bus, "300000")
    assert bus.outputs[1, 1] == 0x1234
    send(bus, "340000")
    assert not bus.outputs.any()
    send(bus, "340005", "17C000", "412000")  # all to 5, chip 0's D powered down, chip 1's reference off
    assert bus.outputs[:3].tolist() == [[5, 5, 5, 0], [0] * 4, [5] * 4]


def test_dac8564_acts_on_the_24th_clock_of_a_frame_and_on_no_other():
    bus = Dac8564Bus()
    send(bus, "108000", bits=23)
    bus.clock(0x108000, 24)  # with SYNC high
    assert not bus.outputs.any()
    send(bus, "108000", bits=26)
    assert bus.outputs[0, 0] == 0x8000


@pytest.mark.parametrize("name", ["radar_awg", "scope"])
def test_scpi_twins_survive_noise(twins, name):
    words = [
        ":VOLT",
        ":TRAC1",
        ":DEF",
        ":DATA",
        ":WAV",
        ":TIM:RANG",
        ":PRE",
        "?",
        " ",
        ",",
        ";",
        "\n",
        "#1",
        "1e999",
        '"',
        "3",
        "\xff",
    ]
    choose = random.Random(0).choices
    for _ in range(2000):
        talk(twins[name])("".join(choose(words, k=8)))
    assert "SIM-0" in talk(twins[name])("*IDN?")
