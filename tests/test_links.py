"""What every link must get right, each on all the links where it can go wrong."""

import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import numpy as np
import pytest
from conftest import on_a_pty

from lightloop import drivers
from lightloop.sims.ports import Session, StreamTwin

NETWORK = ["socket", "hislip", "vxi11"]
SCPI = ["direct", *NETWORK]
SERIAL = ["pty", "serial"]  # a port through pyserial, and socket://
HEATERS = {"max_volts": 9}
PAYLOADS = {"newlines": b'\n#;"\r\n' * 50 + b"\n", "every byte": bytes(range(256)), "empty": b""}


class Altered(StreamTwin, Session):
    """A twin whose replies pass through `change`, with `left_over` sent first on each connection."""

    def __init__(self, twin, change=lambda reply: reply, left_over=b""):
        self.twin, self.change, self.left_over, self.transports = twin, change, left_over, twin.transports[:1]

    def open_session(self, framed):
        visit = Altered(self.twin, self.change, self.left_over)
        visit.session = self.twin.connect()
        return visit

    def feed(self, data):
        first, self.left_over = self.left_over, b""
        return first + self.change(self.session.feed(data))

    def close(self):
        self.session.close()


def late_once(seconds):
    """A change of replies which, once armed, holds the next one back."""

    def change(reply):
        if reply and change.armed:
            change.armed = False
            time.sleep(seconds)
        return reply

    change.armed = False
    return change


@contextmanager
def dribbling(port):
    """A port that passes everything on to another, and returns it three bytes at a time."""

    def pump(client):
        with client, socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(
                9999 if source is client else 3
            ):
                (server if source is client else client).sendall(data)
                time.sleep(1e-4)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=pump, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("transport", NETWORK)
def test_a_late_reply_never_answers_the_next_query(rig, transport):
    rig.twins["radar_awg"].on(":SLOW?", lambda: time.sleep(0.4) or "late")
    awg = rig.open(drivers.M8195A, "radar_awg", transport)
    awg.timeout_s = 0.05
    with suppress(drivers.LinkTimeout):  # VXI-11 has its own grace period
        assert awg.query(":SLOW?") == "late"
        assert transport == "vxi11"
    awg.timeout_s = 5
    assert awg.query("*OPT?") == "004,16G,SEQ"


@pytest.mark.parametrize("transport", SCPI)
def test_a_query_that_fails_says_why_and_spoils_nothing(rig, transport):
    scope = rig.open(drivers.Infiniium, "scope", transport)
    with pytest.raises(drivers.InstrumentError, match=r":ACQ:TYPE\? was refused: -113"):
        scope.query(":ACQ:TYPE?", timeout_s=0.1)
    assert scope.set_number(":CHAN1:OFFS", 0.25) == 0.25


@pytest.mark.parametrize("transport", SERIAL)
def test_a_late_position_is_never_taken_for_the_present_one(rig, transport):
    slow = late_once(0.4)
    line = rig.open(drivers.MDL002, Altered(rig.twins["delay_1"], slow), transport)
    line.timeout_s, slow.armed = 0.1, True
    with pytest.raises(drivers.LinkTimeout):
        line.position_ps()
    rig.twins["delay_1"].restore({"position_ps": 77.0})
    line.timeout_s = 2
    assert [line.position_ps(), line.move_to(78)] == [77, 78]


@pytest.mark.parametrize("transport", SERIAL)
def test_late_heater_codes_are_never_taken_for_the_present_ones(rig, transport):
    slow = late_once(0.4)
    evs = rig.open(drivers.Evs, Altered(rig.twins["evs"], slow), transport, **HEATERS)
    evs.timeout_s, slow.armed = 0.1, True
    with pytest.raises(drivers.LinkTimeout):
        evs.volts()
    rig.twins["evs"].restore({"codes": [32768] * 12})
    evs.timeout_s = 2
    assert evs.volts() == pytest.approx(5)


def test_a_late_http_reply_never_answers_the_next_request(rig):
    twin, slow = rig.twins["filter_0"], late_once(0.4)
    answer = twin.request
    twin.request = lambda *request: slow(answer(*request))
    shaper = rig.open(drivers.WaveShaper, "filter_0", "http")
    shaper.timeout_s, slow.armed = 0.1, True
    with pytest.raises(drivers.LinkTimeout):
        shaper.profile()
    shaper.timeout_s = 5
    shaper.load([drivers.Passband(194, 20)])
    assert shaper.profile().passes.sum() == 20


@pytest.mark.parametrize("transport", SCPI)
def test_a_scope_left_dirty_works(rig, transport):
    with closing(rig.twins["scope"].connect()) as other:
        other.feed(b":SYST:HEAD ON;:WAV:STR 1;FORM BYTE;BYT MSBF;VIEW MAIN;SEGM:ALL 1;:ACQ:MODE SEGM;AVER 1\n")
        other.feed(b":NOPE\n" * 40 + b":TRIG:SWE TRIG;:SING\n")
    scope = rig.open(drivers.Infiniium, "scope", transport)
    scope.configure(channel=2, range_v=(-0.01, 0.01), window_s=(0, 1e-7), trigger=None)
    for _ in range(2):
        assert scope.capture().volts.std() == pytest.approx(2e-4, rel=0.1)
        rig.twins["scope"].connect().feed(b":SYST:HEAD ON;:WAV:STR 1;BYT MSBF;:NOPE\n")  # and again, under our hands


@pytest.mark.parametrize("transport", ["hislip", "vxi11"])
def test_a_scope_left_waiting_for_a_trigger_is_freed(rig, transport):
    rig.twins["scope"].connect().feed(b":TRIG:SWE TRIG;:DIG\n")
    assert rig.open(drivers.Infiniium, "scope", transport).query(":RST?") == "STOP"


@pytest.mark.parametrize(
    "left_over",
    [
        b"1\n+5.0E-01\n",
        b"#41000" + np.random.default_rng(0).bytes(600),
        b"SEQ,004,16G,FRQ\n",
        b'-113,"Undefined header, or, so, on"\n',
        None,
    ],
    ids=["lines", "half a block", "like an identity", "an error", "its identity"],
)
@pytest.mark.parametrize("transport", ["direct", "socket"])
def test_unread_output_is_skipped(rig, transport, left_over):
    left_over = left_over or 2 * rig.twins["radar_awg"].connect().feed(b"*IDN?\n")
    awg = rig.open(drivers.M8195A, Altered(rig.twins["radar_awg"], left_over=left_over), transport)
    assert (awg.identity.model, awg.query(":INST:DACM?"), awg.set_number(":VOLT", 0.3)) == ("M8195A", "SING", 0.3)


@pytest.mark.parametrize("transport", ["socket", "vxi11"])
def test_an_osa_left_dirty_works(rig, transport):
    with closing(rig.twins["radar_osa"].connect()) as other:
        other.feed(b'OPEN "anonymous"\n\n:TRAC:ATTR:TRA FIX;:DISP:TRAC:Y1:SPAC LIN;UNIT 3;:UNIT:X 1;:FORM REAL,32\n')
        other.feed(b":SENS:CORR:RVEL:MED AIR;:INIT:SMOD REP;:INIT;:SYST:COMM:CFOR AQ6317\n:NOPE\n")
    spectrum = rig.open(drivers.AQ6370, "radar_osa", transport).sweep(1550, 1551.5)
    assert spectrum.wavelength_nm[spectrum.power_mw.argmax()] == pytest.approx(1550.81, abs=0.01)
    assert spectrum.power_mw.max() == pytest.approx(0.05 * rig.radar.true_weights(0)[0, 1], rel=0.25)


@pytest.mark.parametrize("transport", SERIAL)
def test_serial_instruments_left_with_half_a_frame_and_unread_replies_work(rig, transport):
    rig.twins["evs"].feed(b"7 SET 1 2")
    rig.twins["delay_1"].feed(b"_MMU_$_ABS_1")
    evs = Altered(rig.twins["evs"], left_over=b"0 0 0*12\n")
    line = Altered(rig.twins["delay_1"], left_over=b"OKABS:9.000PS")
    assert not rig.open(drivers.Evs, evs, transport, **HEATERS).volts().any()
    assert rig.open(drivers.MDL002, line, transport).move_to(3) == 3


def in_threads(action, count=60):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(action, range(count)))


@pytest.mark.parametrize("transport", SCPI)
def test_threads_get_their_own_answers(rig, transport):
    rig.twins["radar_awg"].on(":ECHO?", lambda word: time.sleep(1e-4) or word)
    awg = rig.open(drivers.M8195A, "radar_awg", transport)
    assert in_threads(lambda n: int(awg.query(f":ECHO? {n}"))) == list(range(60))
    assert in_threads(lambda n: round(100 * awg.set_number(":VOLT", (n + 10) / 100))) == list(range(10, 70))


@pytest.mark.parametrize(
    ("driver", "name", "transport"),
    [(drivers.AQ6370, "radar_osa", "socket"), (drivers.WaveAnalyzer, "frequency_osa", "http")],
)
def test_threads_get_their_own_sweeps(rig, driver, name, transport):
    osa = rig.open(driver, name, transport)
    starts_nm = in_threads(lambda n: osa.sweep(1540 + n, 1540.5 + n).wavelength_nm[0], 12)
    assert starts_nm == pytest.approx(1540 + np.arange(12), abs=0.01)


@pytest.mark.parametrize("transport", SERIAL)
def test_threads_move_lines_and_heaters_without_disturbing_each_other(rig, transport):
    line, evs = rig.open(drivers.MDL002, "delay_1", transport), rig.open(drivers.Evs, "evs", transport, **HEATERS)
    assert in_threads(lambda n: line.move_to(5 * n), 12) == [5 * n for n in range(12)]
    in_threads(lambda n: evs.set_output(n, n / 2), 12)
    assert evs.volts() == pytest.approx(np.arange(12) / 2, abs=1e-3)


@pytest.mark.parametrize("form", ["definite", "padded", "indefinite", "unterminated"])
@pytest.mark.parametrize("transport", SCPI)
def test_blocks_arrive_exactly_in_fragments_and_the_next_query_works(rig, transport, form):
    twin, sending = rig.twins["radar_awg"], []

    def block():
        twin.TERMINATOR = b"" if form == "unterminated" else b"\n"
        heads = {"indefinite": b"#0", "padded": b"#9%09d" % len(sending[-1])}
        return heads.get(form, b"#3%03d" % len(sending[-1])) + sending[-1]

    twin.on(":BLOCK?", block)
    twin.on("*OPT?", lambda: setattr(twin, "TERMINATOR", b"\n") or "004")
    link = rig.link("radar_awg", transport)
    port = 0 if transport == "direct" else int(link.split(",")[-1].split("::")[2 * (transport == "socket")])
    with dribbling(port) as slow, drivers.M8195A(link.replace(str(port), str(slow)) if port else link) as awg:
        for payload in PAYLOADS.values():
            sending.append(payload)
            assert awg.query_block(":BLOCK?") == payload
            assert awg.query("*OPT?") == "004"


@pytest.mark.parametrize("transport", NETWORK)
def test_megabytes_of_newlines_go_both_ways(rig, transport, rng):
    awg = rig.open(drivers.M8195A, "radar_awg", transport)
    awg.configure(mode="single")
    codes = rng.choice(np.frombuffer(b'\n\r#;"', np.int8), 2**21)
    awg.load({1: drivers.Waveform(codes / 127, 0.5)})
    assert awg.query_block(f":TRAC1:DATA:BLOC? 1,0,{codes.size}") == codes.tobytes()


@pytest.mark.parametrize("transport", ["socket", "hislip"])
def test_a_block_cut_short_is_an_error_and_the_next_query_works(rig, transport):
    rig.twins["radar_awg"].on(":BLOCK?", lambda: b"#3100abc")
    awg = rig.open(drivers.M8195A, "radar_awg", transport)
    with pytest.raises(drivers.LinkError):
        awg.query_block(":BLOCK?", timeout_s=0.1)
    assert awg.query(":INST:DACM?") == "SING"


def test_a_socket_that_was_closed_while_idle_reconnects_and_a_closed_server_is_an_error(rig):
    osa = rig.open(drivers.AQ6370, "radar_osa", "socket")
    with osa.link.exchange(1):
        osa.link.write(b"CLOSE\r\n")
    assert rig.twins["radar_osa"].doorway.occupied.acquire(timeout=5)
    rig.twins["radar_osa"].doorway.occupied.release()
    time.sleep(0.1)
    assert osa.query(":FORM?") == "ASCII"
    with pytest.raises(drivers.LinkError, match="another program is connected"):
        drivers.AQ6370(osa.address)


def test_sockets_have_nagles_algorithm_off(rig):
    for instrument in (rig.open(drivers.M8195A, "radar_awg", "socket"), rig.open(drivers.MDL002, "delay_1", "serial")):
        assert instrument.link._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.parametrize(
    ("driver", "address"),
    [
        (drivers.Infiniium, "TCPIP::127.0.0.1::{}::SOCKET"),
        (drivers.Infiniium, "TCPIP::127.0.0.1::hislip0,{}::INSTR"),
        (drivers.AQ6370, "TCPIP::127.0.0.1,{}::inst0::INSTR"),
        (drivers.M8194A, "TCPIP::not::a::resource::{}"),
        (drivers.MDL002, "socket://127.0.0.1:{}"),
        (drivers.MDL002, "COM{}"),
        (drivers.WaveShaper, "http://127.0.0.1:{}"),
    ],
)
def test_an_absent_instrument_is_named_with_its_address(driver, address):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = address.format(unused.getsockname()[1])
        with pytest.raises(drivers.LinkError, match=f"^mine at {address}: "):
            driver(address, name="mine")


def test_a_silent_instrument_is_given_up(monkeypatch):
    monkeypatch.setattr(drivers.Infiniium, "OPEN_TIMEOUT_S", 0.1)
    monkeypatch.setattr(drivers.MDL002, "timeout_s", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, on_a_pty(lambda data: b"") as port:
        address = f"TCPIP::127.0.0.1::{silent.getsockname()[1]}::SOCKET"
        for driver, where in ((drivers.Infiniium, address), (drivers.MDL002, port)):
            with pytest.raises(drivers.LinkTimeout, match=f"^mine at {where}: connecting: no answer within 0.1 s"):
                driver(where, name="mine")


@pytest.mark.parametrize(
    ("driver", "twin", "transport", "found"),
    [
        *[(drivers.M8194A, "radar_awg", transport, "M8195A") for transport in NETWORK],
        (drivers.AQ6370, "scope", "vxi11", "DSOS804A"),
        (drivers.WaveShaper, "frequency_osa", "http", "status 404"),
        (drivers.WaveAnalyzer, "filter_0", "http", "status 404"),
    ],
)
def test_the_wrong_model_is_named_with_its_address(rig, driver, twin, transport, found):
    address = rig.link(twin, transport)
    with pytest.raises(drivers.WrongModel, match=f"^mine at {address}: expected .*found .*{found}"):
        driver(address, name="mine")


@pytest.mark.parametrize("transport", SCPI)
def test_a_refused_or_clamped_setting_raises_at_that_call(rig, transport):
    awg, scope = rig.open(drivers.M8195A, "radar_awg", transport), rig.open(drivers.Infiniium, "scope", transport)
    with pytest.raises(drivers.InstrumentError, match="was refused: -222"):
        awg.write(":VOLT1 2;:VOLT2 3")
    with pytest.raises(drivers.InstrumentError, match="was refused: -222"):
        awg.query(":VOLT1 2;*OPC?")
    assert awg.set_number(":VOLT1", 1) == 1  # the second error is not blamed on this
    with pytest.raises(drivers.InstrumentError, match=r":CHAN1:RANG was set to 21.0526 but reads 8"):
        scope.configure(channel=1, range_v=(-10, 10), window_s=(0, 1e-7), trigger="AUX")
    with pytest.raises(drivers.InstrumentError, match=r":ACQ:SRAT was set to 3e\+09 but reads 2.5e\+09"):
        scope.configure(channel=1, window_s=(0, 1e-7), trigger="AUX", sample_rate_hz=3e9)
    with pytest.raises(drivers.InstrumentError, match=r":TRIG:LEV was set to 7 but reads 5"):
        scope.configure(channel=1, window_s=(0, 1e-7), trigger="AUX", trigger_level_v=7)
    with pytest.raises(drivers.LimitError, match="call configure"):
        scope.capture()


def test_refusals_over_serial_and_http_raise(rig):
    with pytest.raises(drivers.InstrumentError, match=r"_ABS_600\.000\$ was answered with NO"):
        rig.open(drivers.MDL002, "delay_1", "serial", travel_ps=1120).move_to(600)
    with pytest.raises(drivers.InstrumentError, match="refused with code -1"):
        rig.open(drivers.WaveAnalyzer, "frequency_osa", "http").sweep(1550, 1550.001)


def test_a_message_that_would_put_replies_out_of_step_is_not_sent(rig):
    awg, heard = rig.open(drivers.M8195A, "radar_awg"), rig.listen("radar_awg")
    for call, message in ((awg.write, "*OPC?"), (awg.query, "*CLS"), (awg.query, "*OPC?\n*OPC?"), (awg.write, "µ")):
        with pytest.raises(drivers.InputError):
            call(message)
    assert not heard


@pytest.mark.parametrize(
    ("driver", "twin", "options", "fixed"),
    [
        (drivers.M8195A, "radar_awg", {}, "sample_rate_hz"),
        (drivers.Infiniium, "scope", {}, "capture"),
        (drivers.AQ6370, "radar_osa", {}, "resolution_nm"),
        (drivers.Evs, "evs", HEATERS, "max_volts"),
        (drivers.MDL002, "delay_1", {}, "position_ps"),
        (drivers.WaveShaper, "filter_0", {}, "ports"),
        (drivers.WaveAnalyzer, "frequency_osa", {}, "resolution_nm"),
    ],
)
def test_a_misspelt_or_powerless_assignment_raises(rig, driver, twin, options, fixed):
    instrument = rig.open(driver, twin, **options)
    with pytest.raises(AttributeError, match="has no timeout; did you mean timeout_s"):
        instrument.timeout = 3
    with pytest.raises(AttributeError, match=f"{fixed} cannot be assigned"):
        setattr(instrument, fixed, 3)


@pytest.mark.parametrize("transport", SCPI)
@pytest.mark.parametrize("headers", [0, 1])
def test_a_command_and_a_reading_share_one_checked_round_trip(rig, transport, headers):
    scope = rig.open(drivers.Infiniium, "scope", transport)
    scope.write(f":SYST:HEAD {headers}")
    assert scope.write_and_parse(":CHAN1:OFFS 0.25", "CHAN1:OFFS?", float) == 0.25
    with pytest.raises(drivers.InstrumentError, match=r":CHAN1:OFSET 0.5 was refused: -113"):
        scope.write_and_parse(":CHAN1:OFSET 0.5", ":CHAN1:OFFS?", float)
    with pytest.raises(drivers.InstrumentError, match=r":ACQ:TYPE\? was refused: -113"):
        scope.write_and_parse(":CHAN1:OFFS 0.125", ":ACQ:TYPE?", float)
    with pytest.raises(drivers.InputError, match="a query and nothing else"):
        scope.write_and_parse(":CHAN1:OFFS 0", ":RUN;*OPC?", int)
    assert scope.parse(":CHAN1:OFFS?", float) == 0.125


def test_a_shared_round_trip_keeps_an_errors_text_whole_and_the_awgs_limit(rig):
    replies = []
    twin = Altered(rig.twins["radar_awg"], lambda reply: replies.append(reply) or reply.replace(b"header", b"a;b"))
    awg = rig.open(drivers.M8195A, twin, "direct", max_vpp=0.2)
    replies.clear()
    assert awg.write_and_parse(":OUTP1 OFF", ":OUTP1?", int) == 0
    assert replies == [b'0,"No error";0\n']
    with pytest.raises(drivers.InstrumentError, match=r'refused: -113,"Undefined a;b"$'):
        awg.write_and_parse(":NONSENSE", ":OUTP1?", int)
    with pytest.raises(drivers.LimitError, match="would bypass max_vpp"):
        awg.write_and_parse(":VOLT1 0.9", ":VOLT1?", float)
