"""Twins against raw bytes, with no driver involved."""

import json
import random
import struct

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
        (":TRAC1:DEF 1,130", -222),
        (":TRAC2:DEF 1,128", -221),
        (":TRAC1:DEF 1,128;:TRAC1:DATA 1,128,#11x", -223),
        (":TRAC1:DEF 1,128;:INIT:IMM;:TRAC1:DEL 1", -221),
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
    message = b":TRAC:DEF 1,128;DATA 1,0,#3128" + payload + b";:SYST:ERR?\n"
    assert b"".join(session.feed(bytes([byte])) for byte in message) == b'0,"No error"\n'
    assert twins["radar_awg"].state()["memory"]["1"][:, 0].tobytes() == payload


def test_scope_has_the_infiniiums_defaults_and_traps(twins, clock):
    ask = talk(twins["scope"])
    assert ask(":WAV:FORM?;BYT?;:SYST:ERR?") == "ASC;MSBF;0"
    assert ask(":SYST:HEAD ON;:WAV:FORM?;:SYST:HEAD OFF") == ":WAV:FORM ASC"
    assert ask(":SING;:ADER?") == "0"
    clock.sleep(0.1)
    assert ask(":ADER?;:ADER?") == "1;0"
    assert len(ask(":WAV:PRE?").split(",")) == 24
    assert ask(":TRIG:SWE TRIG;:DIG;*OPC?") + talk(twins["scope"])("*IDN?") == ""  # hung, for want of a trigger


def test_aq6370_needs_its_login_and_flags_a_finished_sweep(twins, clock):
    with pytest.raises(ConnectionError):
        talk(twins["radar_osa"])("*IDN?")
    ask = talk(twins["radar_osa"])
    assert (ask('OPEN "anonymous"'), ask(" ")) == ("AUTHENTICATE CRAM-MD5.", "ready")
    assert ask(":SENS:WAV:CENT 1550NM;CENT?;:SENS:SENS NORM;SENS?") == "+1.55000000E-006;6"
    assert ask(":INIT;:STAT:OPER:EVEN?;:TRAC:SNUM? TRA") == "0;0"
    clock.sleep(1)
    assert ask(":STAT:OPER:EVEN?;:STAT:OPER:EVEN?") == "1;0"
    assert ask(":FORM REAL,64;:TRAC:X? TRA").startswith("#48008")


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
    assert first[1000:] != get("/wanl/lineardata/bin")[1000:]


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


def test_mdl002_moves_at_32_ps_a_second(twins, clock):
    feed = twins["delay_1"].connect().feed
    assert feed(b"_ABS_561$_abs_320.0$") == b"NOOK"
    clock.sleep(5)
    assert float(feed(b"_redabs_$")[4:-2]) == pytest.approx(160, abs=2)


def test_dac8564_follows_its_data_sheets_words():
    bus = Dac8564Bus()
    for word in ("108000", "94FFFF", "421234"):
        bus.write(bytes.fromhex(word))
    assert (bus.outputs[0, 0], bus.outputs[2, 2], bus.outputs[1, 1]) == (0x8000, 0xFFFF, 0)
    bus.write(bytes.fromhex("300000"))
    assert bus.outputs[1, 1] == 0x1234
    bus.write(bytes.fromhex("340000"))
    assert not bus.outputs.any()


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
