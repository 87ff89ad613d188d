"""Drivers against exchanges written from the instruments' protocols, with no twin involved."""

import json
import struct
from binascii import crc32

import numpy as np
import pytest

from lightloop import drivers
from lightloop.drivers.links import DirectLink
from lightloop.sims.clocks import VirtualClock


class Script:
    """Answers each write with the next reply, once it is the expected one."""

    def __init__(self, *exchanges):
        self.left = list(exchanges)
        self.link = DirectLink(lambda: self, "wire")

    def feed(self, data):
        expected, reply = self.left.pop(0)
        assert data == expected
        return reply

    def close(self):
        pass


class Web:
    address, shared = "http://wire", False

    def __init__(self, replies):
        self.replies, self.requests = replies, []

    def request(self, method, path, body=b"", timeout_s=None):
        self.requests.append((method, path, body))
        reply = self.replies[path].pop(0)
        return 200, reply if isinstance(reply, bytes) else json.dumps(reply).encode()

    def close(self):
        pass


AWG_OPENING = [
    (b"*IDN?\n", b"Keysight Technologies, M8195A, DE123, 3.6.0.0-2\n"),
    (b":SYST:ERR?\n", b'+0,"No error"\n'),
]
CLEARED = (b"*CLS\n:SYST:ERR?\n", b'+0,"No error"\n')


def test_a_refused_setting_raises_with_the_instruments_reason():
    script = Script(*AWG_OPENING, (b":VOLT1 2\n:SYST:ERR?\n", b'-222,"Data out of range"\n'), CLEARED)
    with pytest.raises(drivers.InstrumentError, match=r"awg at wire: :VOLT1 2 was refused: -222"):
        drivers.M8195A(script.link, name="awg").set_number(":VOLT1", 2)


def test_a_clamped_setting_raises():
    script = Script(*AWG_OPENING, (b":VOLT1 2\n:SYST:ERR?\n", b'0,"No error"\n'), (b":VOLT1?\n", b"+1.0E+00\n"))
    with pytest.raises(drivers.InstrumentError, match="set to 2 but reads 1"):
        drivers.M8195A(script.link).set_number(":VOLT1", 2)


def test_a_silent_query_is_explained_from_the_error_queue():
    script = Script(
        *AWG_OPENING, (b":NOPE?\n", b""), AWG_OPENING[0], (b":SYST:ERR?\n", b'-113,"Undefined header"\n'), CLEARED
    )
    with pytest.raises(drivers.InstrumentError, match="Undefined header"):
        drivers.M8195A(script.link).query(":NOPE?")


def test_the_wrong_model_is_named():
    with pytest.raises(drivers.InstrumentError, match=r"scope at wire: expected DSOS or MSOS, found Keysight.* M8195A"):
        drivers.Infiniium(Script(*AWG_OPENING[:1] * 2).link, name="scope")


@pytest.mark.parametrize("ready", [b"ready", b"READY"])
def test_aq6370_logs_in_leaves_the_old_command_set_and_says_goodbye(ready):
    script = Script(
        (b'OPEN "me"\r\n', b"AUTHENTICATE CRAM-MD5.\r\n"),
        (b"secret\r\n", ready + b"\r\n"),
        (b"CFORM1\r\n*CLS\r\n", b""),
        (b"*IDN?\r\n", b"YOKOGAWA,AQ6370D,91T123456,02.08\r\n"),
        (b"*ESR?\r\n", b"128\r\n"),  # power on, which is no error
        (b"CLOSE\r\n", b""),
    )
    with drivers.AQ6370(script.link, user="me", password="secret") as osa:
        assert osa.identity.serial == "91T123456"
    assert not script.left


def test_mdl002_reads_replies_without_terminators_and_waits_for_arrival():
    script = Script(
        (b"_PSU_$", b"NO"),
        (b"_PSU_$", b"OK"),
        (b"_redabs_$", b"ABS:0.000PS"),
        (b"_IDN_$", b"NO"),
        (b"_redabs_$", b"ABS:0.000PS"),
        (b"_redabs_$", b"ABS:0.000PS"),
        (b"_SPD_6$", b"\r\nOK"),
        (b"_ABS_130.000$", b"OK"),
        (b"_redabs_$", b"ABS:64.2PS"),
        (b"_redabs_$", b"ABS:130.000PS"),
    )
    line = drivers.MDL002(script.link, clock=VirtualClock())
    line.move_to(130)
    assert not script.left
    for position in (561, -1, float("nan")):
        with pytest.raises(drivers.LimitError, match="outside its travel"):
            line.move_to(position)


def frame(body):
    return b"%s*%08X\n" % (body, crc32(body))


def test_evs_skips_a_late_reply_and_rejects_a_damaged_one():
    script = Script(
        (b"\n" + frame(b"1 ID"), frame(b"1 OK lightloop EVS e66 1 2")),
        (b"\n" + frame(b"2 GET"), frame(b"7 OK 0 1 1") + frame(b"2 OK 0 32768 0")),
        (b"\n" + frame(b"3 GET"), frame(b"3 OK 0 32768 0").replace(b"32768", b"32769")),
    )
    evs = drivers.Evs(script.link, max_volts=9)
    assert evs.volts() == pytest.approx([5, 0])
    with pytest.raises(drivers.InstrumentError, match="checksum"):
        evs.volts()


DEVINFO = {
    "model": "1000A",
    "sno": "201558",
    "ver": "1.3.1",
    "msg": "OK",
    "portcount": 1,
    "startfreq": 191.05,
    "stopfreq": 196.475,
}


def test_waveshaper_sends_the_whole_band_on_a_ghz_grid_and_only_when_changed():
    web = Web({"/waveshaper/devinfo": [DEVINFO], "/waveshaper/loadprofile": [{"rc": 0}]})
    shaper = drivers.WaveShaper(web, clock=VirtualClock())
    for _ in range(2):
        shaper.load([drivers.Passband(194.0, 100, phase_rad=-1)])
    rows = [row.split("\t") for row in json.loads(web.requests[1][2])["wsp"].splitlines()]
    assert [round(float(row[0]) * 1000) for row in rows] == list(range(191_050, 196_475))
    passed = [row for row in rows if row[3] == "1"]
    assert (passed[0][0], passed[-1][0]) == ("193.950", "194.049")
    assert float(passed[0][2]) == pytest.approx(2 * np.pi - 1, abs=1e-4)
    assert len(web.requests) == 2


def test_waveshaper_raises_on_a_result_code_and_refuses_bad_bands_unsent():
    web = Web({"/waveshaper/devinfo": [DEVINFO], "/waveshaper/loadprofile": [{"rc": -39, "rctext": "device error"}]})
    shaper = drivers.WaveShaper(web)
    band = drivers.Passband
    for bands in ([band(190, 20)], [band(194, 9)], [band(194, 20), band(194.01, 20)], [band(194, 20, np.nan)]):
        with pytest.raises(drivers.LimitError):
            shaper.load(bands)
    with pytest.raises(drivers.InstrumentError, match="-39: device error"):
        shaper.load([band(194, 20)])


def test_waveanalyzer_waits_for_two_changes_of_a_valid_scan_id():
    records = struct.pack("<ifffi", 193_289_786, 2 / 64, 0, 0, 0) + struct.pack("<ifffi", 193_414_489, 3 / 64, 0, 0, 0)
    web = Web(
        {
            "/wanl/info": [{"model": "1500S", "sno": "186", "version": "1.02", "vendo": "Finisar"}],
            "/wanl/scan/193352137/124703/Normal": [{"rc": 0}],
            "/wanl/scan/info": [{"scanid": n} for n in (41, -1, 0, 1, 1, 2)],
            "/wanl/lineardata/bin": [b'{"id": 2}'.ljust(1000, b"\0") + records],
        }
    )
    spectrum = drivers.WaveAnalyzer(web, clock=VirtualClock()).sweep(1550, 1551)
    assert not web.replies["/wanl/scan/info"]
    assert spectrum.wavelength_nm == pytest.approx([1550, 1551])
    assert list(spectrum.power_mw) == [3 / 64, 2 / 64]


def test_waveanalyzer_refuses_a_repeated_sweep_in_an_average():
    body = b'{"id": 2}'.ljust(1000, b"\0") + struct.pack(
        "<5i5i", 193_289_786, -23000, 0, 0, 0, 193_414_489, -20000, 0, 0, 0
    )
    web = Web(
        {
            "/wanl/info": [{"model": "1500S", "sno": "186", "version": "1.01", "vendo": "Finisar"}],
            "/wanl/scan/193352137/124703/Normal": [{"rc": 0}],
            "/wanl/scan/info": [{"scanid": n} for n in (0, 1, 2, 7, 8, 9, 10)],
            "/wanl/data/bin": [body] * 3,
        }
    )
    osa = drivers.WaveAnalyzer(web, clock=VirtualClock())
    assert osa.sweep(1550, 1551).power_mw == pytest.approx([0.01, 0.005], rel=0.003)  # old firmware has only mdBm
    with pytest.raises(drivers.InstrumentError, match="not a fresh one"):
        osa.sweep(1550, 1551, averages=2)
