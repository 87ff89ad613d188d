"""Other people's clients, unmodified, against served twins. None of our drivers is involved."""

import threading
from contextlib import closing

import numpy as np
import pytest
import pyvisa
import qcodes
import wavetools
from pymeasure.adapters import VISAAdapter
from pymeasure.instruments.yokogawa import AQ6370D
from qcodes.instrument_drivers.Keysight import KeysightInfiniium
from wavetools._WaveShapers.WaveShaperAPIs import WaveShaperAPI

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:httpx")
CHANNELS_NM = [1548.8, 1550.8, 1552.8, 1554.8]


@pytest.fixture
def arb(live_rig):
    pytest.importorskip("tkinter", reason="pyarbtools imports it")
    from pyarbtools.instruments import M8195A

    with closing(M8195A("127.0.0.1", port=int(live_rig.link("radar_awg", "socket").split("::")[2]), reset=True)) as awg:
        yield awg


@pytest.fixture(params=["socket", "hislip", "vxi11"])
def scope(live_rig, request):
    address = live_rig.link("scope", request.param)
    with closing(KeysightInfiniium("scope", address, visalib="@py", timeout=5, silence_pyvisapy_warning=True)) as scope:
        scope.auto_digitize(False)
        scope.ch1.input("DC50")
        scope.ch1.range(0.08)
        scope.ch1.offset(0.02)
        scope.acquire_interpolate(0)
        scope.timebase_range(200e-9)
        yield scope
        assert scope.ask(":SYST:ERR? STR") == '0,"No error"'


def read_trace(scope):
    """QCoDeS 0.53 to 0.58 end `trace()` by giving PyVISA a container that it cannot build, on any scope.

    With those, the block is read through QCoDeS's own connection, in the streaming form that it has set.
    """
    scope.digitize()
    if qcodes.__version__.startswith(("0.53", "0.54", "0.55", "0.56", "0.57", "0.58")):
        scope.ch1.update_setpoints()
        codes = scope.visa_handle.query_binary_values(
            ":WAV:DATA?", "h", container=np.array, data_points=scope.ch1.time_axis.points
        )
        return codes * float(scope.ask(":WAV:YINC?")) + float(scope.ask(":WAV:YOR?")), scope.ch1.time_axis()
    return scope.ch1.trace(), scope.ch1.time_axis()


def strongest_hz(scope):
    volts, time_s = read_trace(scope)
    spectrum = np.abs(np.fft.rfft(volts - volts.mean()))
    return np.fft.rfftfreq(volts.size, time_s[1] - time_s[0])[spectrum.argmax()], spectrum.max() / np.median(spectrum)


def tone(hz, rate_hz=64e9):
    return np.sin(2 * np.pi * hz * np.arange(2560) / rate_hz)


def test_pyarbtools_waveforms_show_up_in_qcodes_traces(arb, scope):
    arb.configure(dacMode="single", memDiv=1, fs=64e9, refSrc="int", refFreq=100e6, amp1=0.8, func="arb")
    segments = [arb.download_wfm(tone(hz), name="tone") for hz in (0.5e9, 2e9)]
    assert segments == [1, 2]
    for segment, hz in zip(segments, (0.5e9, 2e9), strict=True):
        arb.play(segment)
        arb.err_check()
        found_hz, contrast = strongest_hz(scope)
        assert (found_hz, contrast > 20) == (pytest.approx(hz, abs=6e6), True)
        assert scope.ch1.measure.frequency() == pytest.approx(hz, rel=0.01)
        arb.stop()
        arb.err_check()
    assert strongest_hz(scope)[1] < 6
    assert (scope.max_bw, scope.max_srat, scope.sample_rate(), scope.acquire_points()) == (8e9, 20e9, 20e9, 4001)


def test_qcodes_waits_for_a_trigger_that_pyarbtools_gives_later(arb, scope):
    arb.configure(dacMode="single", amp1=0.8)
    segment = arb.download_wfm(tone(0.5e9))
    quiet, _ = read_trace(scope)
    scope.ch1.trigger_level(quiet.mean() + 1e-3)
    scope.trigger_sweep("TRIG")
    scope.average(16)
    threading.Timer(0.2, arb.play, [segment]).start()
    volts, time_s = read_trace(scope)
    assert np.interp(0, time_s, volts) == pytest.approx(quiet.mean() + 1e-3, abs=3e-4)
    assert np.interp(0.1e-9, time_s, volts) > np.interp(-0.1e-9, time_s, volts)


def test_qcodes_can_read_every_setting(scope, caplog):
    assert scope.snapshot(update=True)["parameters"]["acquire_mode"]["value"] == "RTIM"
    assert "Could not update" not in caplog.text


def test_pyarbtools_is_refused_as_by_the_instrument(arb):
    from pyarbtools.error import InstrumentError

    with pytest.raises(InstrumentError, match="222"):
        arb.configure(fs=70e9)
    arb.configure(dacMode="dual", memDiv=2, fs=60e9)
    codes = (127 * tone(1e9)).astype(np.int8)
    assert arb.download_wfm(tone(1e9), ch=4) == 1
    assert np.array_equal(arb.query_binary_values("trace4:data:block? 1,0,2560"), codes)
    arb.download_wfm(tone(1e9), ch=2)
    with pytest.raises(InstrumentError, match="221"):
        arb.err_check()


@pytest.mark.parametrize("transport", ["socket", "vxi11"])
def test_pymeasure_sees_the_lasers_through_the_rings(live_rig, transport):
    ends = {"read_termination": "\r\n", "write_termination": "\r\n"}
    with closing(VISAAdapter(live_rig.link("radar_osa", transport), "@py", **ends)) as adapter:
        osa = AQ6370D(adapter)
        if transport == "socket":
            osa.authenticate_ethernet("anonymous")
        assert osa.id.startswith("YOKOGAWA,AQ6370D,SIM-")
        osa.reset()
        settings = {"wavelength_start": 1548e-9, "wavelength_stop": 1556e-9, "resolution_bandwidth": 0.05e-9}
        settings |= {"sample_number": 801, "sensitivity": "NORM", "sweep_mode": "SINGLE", "sweep_speed": "2x"}
        settings |= {"reference_level": -20, "level_position": 9, "sweep_time_interval": 2}
        for name, value in settings.items():
            setattr(osa, name, value)
            assert getattr(osa, name) == pytest.approx(value)
        assert (osa.wavelength_center, osa.automatic_sample_number) == (pytest.approx(1552e-9), False)
        osa.initiate_sweep()
        assert osa.wait_for_sweep_complete(timeout=10)
        nm, dbm = 1e9 * np.array(osa.get_xdata()), np.array(osa.get_ydata())
        lines_dbm = np.array([dbm[np.abs(nm - centre) < 0.1].max() for centre in CHANNELS_NM])
        passed_db = 10 * np.log10(live_rig.radar.true_weights(live_rig.clock.now())[0])
        assert lines_dbm - passed_db == pytest.approx(np.full(4, -13), abs=1.2)  # 50 µW in each laser

        osa.copy_trace("A", "B")
        assert (osa.TRB.mode, osa.TRB.sample_number, osa.TRC.sample_number) == ("FIX", 801, 0)
        assert osa.TRB.get_axis_data("Y", (10, 20)) == list(dbm[10:20])
        osa.transfer_format = "REAL,64"
        osa.write(":TRAC:Y? TRA")
        assert osa.get_binary_data() == pytest.approx(dbm)
        assert (osa.read_bytes(2), osa.ask("*ESR?")) == (b"\r\n", "0")


@pytest.mark.parametrize("model", ["1500S", "1500B", "WA400A", "WA200A"])
def test_wavetools_sees_the_band_that_it_opened(make_rig, live_rig, model):
    rig = make_rig({"simulation.waveanalyzer_model": model}, live_rig.clock)
    first, second, osa = (rig.link(name, "http")[7:] for name in ("filter_0", "filter_1", "frequency_osa"))
    analyser = wavetools.create_waveanalyzer(osa)
    assert type(analyser).__name__ == f"WaveAnalyzer{model.removeprefix('WA')}"
    assert WaveShaperAPI(first).load_parametric_profile("bandpass", 1, 193.5, 0.1, 0)
    assert WaveShaperAPI(second).transmit(1)
    if model != "WA200A":
        assert analyser.set_scan(193_500_000, 400_000, "Normal")
        assert not analyser.set_scan(180_000_000, 400_000)
    rig.clock.sleep(2)
    scan = analyser.measure(force_new=True)
    lit_thz = scan.frequency_THz[scan.power_mW > scan.power_mW.max() / 8]
    assert (lit_thz.min(), lit_thz.max()) == pytest.approx((193.45, 193.55), abs=0.004)
    assert analyser.measure(force_new=True).scanid > scan.scanid > 0


def test_wavetools_reads_back_each_kind_of_profile(rig, tmp_path):
    shaper = WaveShaperAPI(rig.link("filter_0", "http")[7:])

    def at(*thz):
        rows = shaper.get_profile().data[[round((each - shaper.star_frequency_THz) * 1e3) for each in thz]]
        return [(round(float(row["Attenuation"]), 2), int(row["Port"])) for row in rows]

    assert shaper.load_parametric_profile("bandpass", 2, 194, 0.1, 4)
    assert at(193.949, 193.95, 194.049, 194.05) == [(60, 0), (4, 2), (4, 2), (60, 0)]
    assert shaper.load_parametric_profile("gaussian", 1, 194, 0.1, 0)
    assert at(194, 194.05, 194.1) == [(0, 1), (3, 1), (12, 1)]
    assert shaper.load_parametric_profile("bandstop", 3, 194, 0.1, 0)
    assert at(193.9, 194) == [(0, 3), (60, 0)]
    assert not shaper.transmit(5)
    assert shaper.blockall(1)
    (tmp_path / "a.wsp").write_text("".join(f"193.{n}\t7.5\t0\t4\n" for n in range(100, 110)))
    assert shaper.upload_wsp(tmp_path / "a.wsp")
    assert at(193.1, 193.11) == [(7.5, 4), (60, 0)]


@pytest.mark.parametrize("transport", ["hislip", "vxi11"])
def test_pyvisa_finds_the_status_byte_device_clear_and_interrupted_queries(live_rig, transport):
    with pyvisa.ResourceManager("@py").open_resource(live_rig.link("scope", transport), timeout=300) as scope:
        scope.write("*ESE 32;:NOPE")
        assert (scope.query("*OPC?"), scope.read_stb()) == ("1\n", 32)
        scope.write("*CLS;*IDN?")
        assert scope.query(":SYST:ERR?") == "-410\n"
        with pytest.raises(pyvisa.VisaIOError, match="Timeout"):
            scope.query(":TRIG:EDGE:SOUR AUX;:TRIG:SWE TRIG;:DIG;*OPC?")
        scope.clear()
        assert scope.query(":RST?") == "STOP\n"
