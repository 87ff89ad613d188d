"""A user's own instruments. Hardware here is twins on loopback."""

import json
import shutil
import socket
import sys
from contextlib import closing, contextmanager, nullcontext, suppress

import numpy as np
import pytest
from conftest import ROOT

from lightloop.app import jobs, sweep, upkeep
from lightloop.drivers import InputError, InstrumentError, LimitError, Replay, Waveform
from lightloop.lab import Lab, Result, serve_twins

TEC = {"driver": "own_instrument.py:Tec", "address": "sim", "bench": "radar", "options": {"max_celsius": 35}}
OSA = {"driver": "pymeasure_osa.py:PyMeasureOsa", "address": "sim"}
OWN = """
import numpy as np
from lightloop.drivers import Adapter, ScpiInstrument
from lightloop.sims.own import OwnTwin
from lightloop.sims.scpi_syntax import number, within

class LineTwin(OwnTwin):
    MODEL = "ODL"
    def commands(self):
        self.setting(":DELay", "ps", 0.0, within(0, 600))
    def position_ps(self):
        return self.values["ps"]

class Twinless(ScpiInstrument):
    MODELS = ("ODL",)
    travel_ps = 600
    def move_to(self, delay_ps):
        return self.set_number(":DEL", delay_ps)

class Line(Twinless):
    TWIN = LineTwin

class SourceTwin(OwnTwin):
    MODEL = "DC12"
    def commands(self):
        self.on(":VOLTage", lambda *volts: self.bench(np.array([number(v) for v in volts])))

class Source(ScpiInstrument):
    MODELS, TWIN = ("DC12",), SourceTwin
    outputs, max_volts, gain, max_total_mw = 12, 9.0, 1.0, 800.0
    def __init__(self, link, *, load_ohms: float, **common):
        self.load_ohms = load_ohms
        super().__init__(link, **common)
    def check(self, volts): pass
    def hold(self): pass
    def nearest(self, volts): return volts
    def volts(self): return self._volts
    def set_volts(self, volts):
        self.write(":VOLT " + ",".join(map(str, volts)))
        self._volts = volts
    def make_safe(self):
        self.set_volts(np.zeros(12))

class Sloppy(Line):
    MODELS = "ODL"

class Faulty(Line):
    def self_test(self):
        return [1 / 0]

class Crashing(Line):
    def __init__(self, link, **common):
        raise RuntimeError("no licence")

class QcodesTec(Adapter):
    MODELS, TWIN = ("TEC5",), "own_instrument.py:TecTwin"
    def open(self):
        from qcodes.instrument import VisaInstrument
        tec = VisaInstrument(self.name, self.address, terminator="\\n", visalib=self.visa_library, device_clear=False)
        tec.add_parameter("output", get_cmd=":OUTP?", set_cmd=":OUTP {}", get_parser=int)
        return tec
    def make_safe(self):
        with self.device() as tec:
            tec.output(0)
"""


@pytest.fixture(autouse=True)
def own_files(tmp_path):
    for name in ("own_instrument.py", "pymeasure_osa.py"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "broken.py").write_text("import a_module_that_is_absent")


@contextmanager
def on_hardware(make_lab, changes, but=()):
    with serve_twins(make_lab(changes), speed=2000) as served:
        at = {f"instruments.{name}.address": item["address"] for name, item in served["instruments"].items()}
        yield make_lab(json.loads(json.dumps(changes)) | at | dict(but))


@pytest.fixture
def unused_port():
    """It listens, so a test can tell whether anything came."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield f"TCPIP::127.0.0.1::{server.getsockname()[1]}::SOCKET"
        with pytest.raises(BlockingIOError):
            server.accept()


def rings_mw(bench):
    bench.wire("spectrum")
    bench.light("broadband")
    return bench.sweep(1548, 1556)


def output_is_on(lab):
    with closing(lab.connect("radar", ["instruments.tec"])) as station:
        return station.instruments["tec"].query(":OUTP?") == "1"


def test_an_extra_instrument_acts_on_the_shared_bench_within_its_limit(make_lab):
    with make_lab({"instruments.tec": TEC}).radar() as bench:
        tec, cold = bench.instruments["tec"], rings_mw(bench)
        tec.set_celsius(30)
        lag = np.correlate(rings_mw(bench).power_mw, cold.power_mw, "full").argmax() - cold.power_mw.size + 1
        assert lag * np.diff(cold.wavelength_nm).mean() == pytest.approx(5 * 0.08, abs=0.02)
        assert tec.celsius() == pytest.approx(30, abs=0.01)
        with pytest.raises(LimitError, match="outside 10 to 35"):
            tec.set_celsius(36)
        with pytest.raises(InstrumentError, match="222"):
            tec.write(":SOUR:TEMP 99")
        with pytest.raises(InputError, match=r"no instrument named tex; it has radar_awg, .*tec"):
            bench.instruments["tex"]


@pytest.mark.parametrize("served", [False, True])
def test_check_safe_and_shutdown_reach_it(make_lab, served):
    changes = {"instruments.tec": dict(TEC)}
    with on_hardware(make_lab, changes) if served else nullcontext(make_lab(changes)) as lab:
        entry = upkeep.check(lab)["instruments"]["tec"]
        assert (entry["ok"], entry["model"], entry["checks"][-1]) == (True, "TEC5", "reads 25.00 °C")
        with closing(lab.connect("radar")) as station:
            station.instruments["tec"].set_celsius(30)
        assert output_is_on(lab)
        assert "tec" in upkeep.make_safe(lab)["safe"]
        assert not output_is_on(lab)
        with suppress(ZeroDivisionError), lab.radar() as bench:
            bench.instruments["tec"].set_celsius(30)
            raise ZeroDivisionError
        assert not output_is_on(lab)


def test_its_steps_are_retried_resumed_and_replayed(make_lab):
    def procedure(lab, steps):
        with lab.radar() as bench, lab.record(bench, "temperatures", 0) as run:
            readings = [run.step("read", bench.instruments["tec"].celsius) for _ in range(steps)]
            if steps == 3:
                run.finish(Result({}))
        return readings

    lab = make_lab({"instruments.tec": TEC}, record=True)
    first = procedure(lab, 2)
    with Replay(lab.recording) as replay:
        assert procedure(Lab(lab.path, replay=replay), 2) == first
    changed = make_lab({"instruments.tec": TEC | {"options": {"max_celsius": 30}}})
    with pytest.raises(InputError, match="max_celsius was 35 and is now 30"), changed.resuming():
        procedure(changed, 3)
    with (lab := make_lab({"instruments.tec": TEC})).resuming():
        assert procedure(lab, 3)[:2] == first
    with lab.radar() as bench, lab.record(bench, "temperatures", 0) as run:
        bench.twin.inject("garbled", instrument="tec")
        assert run.step("read", bench.instruments["tec"].celsius) == pytest.approx(25, abs=0.01)
    assert [event.kind for event in lab.runs.open().events()] == ["retry"]


def test_a_driver_is_found_by_import_path_and_by_entry_point(make_lab, tmp_path, monkeypatch):
    (info := tmp_path / "site" / "acme-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[lightloop.drivers]\nAcme_tec = acme_drivers:Tec\n")
    shutil.copy(tmp_path / "own_instrument.py", info.parent / "acme_drivers.py")
    with pytest.raises(InputError, match=r"tec.driver: must be one of m8195a, .*not Acme_tec"):
        make_lab({"instruments.tec": TEC | {"driver": "Acme_tec"}})
    monkeypatch.syspath_prepend(info.parent)
    for driver in ("Acme_tec", "acme_drivers:Tec"):
        with make_lab({"instruments.tec": TEC | {"driver": driver}}).radar() as bench:
            assert type(bench.instruments["tec"]) is sys.modules["acme_drivers"].Tec


def test_own_instruments_fill_roles(make_lab):
    lab = make_lab(
        {
            "instruments.delay_1": {"driver": "own.py:Line", "address": "sim"},
            "instruments.evs": {"driver": "own.py:Source", "address": "sim", "options": {"load_ohms": 1000}},
            "instruments.radar_awg": {"driver": "lightloop.drivers:M8195A", "address": "sim", "twin": "m8195a"},
        }
    )
    with lab.radar() as bench:
        before_ps = bench.twin.true_delays_ps()
        bench.delay([0, 70, 0])
        assert bench.twin.true_delays_ps() - before_ps == pytest.approx([0, 70, 0])
        with pytest.raises(LimitError):  # no wiring state is confirmed
            bench.play({1: Waveform(np.zeros(bench.awg.fit_length(1)), 0.2)})
    jobs.calibrate_rings(lab)
    assert jobs.verify_weights(lab, vectors=3).summary["true_accuracy_bits"] > 8


def line(name, **keys):
    return {"instruments.delay_1": {"driver": f"own.py:{name}", "address": "sim", **keys}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"instruments.tec": {"driver": TEC["driver"], "address": "sim"}}, "must have a role on a bench, name its"),
        (line("Line", bench="radar"), r"delay_1.bench: is for an instrument with no role"),
        (line("Line", gain=2), "gain: unknown key; allowed here are driver, .*options"),
        (line("Line", twin="evs"), "twin: must be one of m8195a"),
        (line("Line", twin="own.py:Line"), "twin: must be a subclass of OwnTwin"),
        (line("Line", twin="aq6370"), "needs a method position_ps"),
        (line("Absent"), "own.py has no class named Absent"),
        (line("LineTwin"), "must be a subclass of ScpiInstrument"),
        (line("Sloppy"), "MODELS must be a tuple"),
        (line("Crashing"), "Crashing failed to open: RuntimeError: no licence"),
        ({"instruments.tec": TEC | {"driver": "absent.py:Tec"}}, "absent.py cannot be loaded: FileNotFoundError"),
        ({"instruments.tec": TEC | {"driver": "broken.py:Tec"}}, "No module named 'a_module_that_is_absent'"),
        ({"instruments.tec": TEC | {"options": {"max_c": 1}}}, "options.max_c: Tec takes max_celsius"),
        ({"instruments.tec": TEC | {"options": {"max_celsius": "nan"}}}, "max_celsius: must be a finite number"),
        ({"instruments.radar_osa": {"driver": "own.py:Line", "address": "sim"}}, "Line needs resolution_nm, sweep"),
        ({"instruments.radar_awg": {"driver": "own.py:Line", "address": "sim"}}, "to be the awg, Line needs make_safe"),
        ({"instruments.evs": {"driver": "own.py:Source", "address": "sim"}}, "options.load_ohms: must be above 0"),
        ({"instruments.tec": TEC | {"address": "TCPIP::127.0.0.1::1::SOCKET"}}, "all real or all sim"),
    ],
)
def test_a_bad_entry_is_named(make_lab, changes, message):
    with pytest.raises((InputError, InstrumentError), match=message), make_lab(changes).radar():
        pass


def test_a_drivers_own_bug_fails_its_check_alone(make_lab):
    extra = {"instruments.spare": {"driver": "own.py:Line", "address": "sim", "bench": "frequency"}}
    entries = upkeep.check(make_lab(line("Faulty") | extra))["instruments"]
    assert entries["spare"]["bench"] == "frequency"
    assert [name for name, entry in entries.items() if not entry["ok"]] == ["delay_1"]
    assert "ZeroDivisionError" in entries["delay_1"]["error"]


def test_a_password_is_not_stored(make_lab):
    options = {"user": "anonymous", "password": "hunter2"}
    own = {"driver": "lightloop.drivers:AQ6370", "address": "sim", "twin": "aq6370", "options": options}
    with (lab := make_lab({"instruments.radar_osa": own})).radar() as bench, lab.record(bench, "nothing", 0):
        pass
    stored = str(lab.runs.open().facts)
    assert ("anonymous" in stored, "hunter2" in stored) == (True, False)


def test_a_rehearsal_never_reaches_the_real_address(make_lab, unused_port):
    changes = {"instruments.tec": dict(TEC), "instruments.radar_osa": dict(OSA)}
    real = {"instruments.radar_osa.address": unused_port}
    with on_hardware(make_lab, changes, real) as lab, Lab(lab.path, sim=True).radar() as bench:
        assert bench.instruments["tec"].address == "sim"
        assert rings_mw(bench).power_mw.max() > 1e-4
    real = line("Twinless", address=unused_port)
    with on_hardware(make_lab, line("Line"), real) as lab, pytest.raises(InputError, match="twin: is needed"):
        upkeep.check(Lab(lab.path, sim=True))


def test_an_absent_instrument_gets_no_twin_and_the_rest_are_made_safe(make_lab):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        absent = {"instruments.tec.address": f"TCPIP::127.0.0.1::{closed.getsockname()[1]}::SOCKET"}
        with on_hardware(make_lab, {"instruments.tec": dict(TEC)}, absent) as lab:
            with pytest.raises(InstrumentError, match="tec at TCPIP"), lab.radar():
                pass
            with closing(lab.connect("radar", ["evs"])) as station:
                station.instruments["evs"].set_volts(np.ones(12))
                station.instruments["evs"].hold()
            with pytest.raises(InstrumentError, match="not every output is known to be off:\ntec at"):
                upkeep.make_safe(lab)
            with closing(lab.connect("radar", ["evs"])) as station:
                assert not station.instruments["evs"].volts().any()


def test_pymeasure_fills_a_role_on_a_served_twin(make_lab):
    with on_hardware(make_lab, {"instruments.radar_osa": dict(OSA)}) as lab:
        assert upkeep.check(lab)["instruments"]["radar_osa"]["checks"][1].startswith("swept")
        with lab.radar() as bench, lab.record(bench, "lines", 0) as run:
            with bench.osa.device() as osa:  # pyvisa-py waits out its timeout on a broken connection
                osa.adapter.connection.timeout = 500
            bench.twin.inject("disconnect", instrument="radar_osa", for_s=0)
            spectrum = run.step("sweep", lambda: bench.sweep(1548, 1556))
            passed = bench.twin.true_weights([bench.clock.now()])[0, 0]
        assert spectrum.band_power_mw(bench.config.channels_nm, 0.16) == pytest.approx(0.05 * passed, rel=0.25)
        assert {event.kind for event in lab.runs.open().events()} == {"retry"}


def test_a_qcodes_driver_is_made_safe_and_cannot_be_replayed(make_lab):
    lab = make_lab({"instruments.tec": {"driver": "own.py:QcodesTec", "address": "sim", "bench": "radar"}}, record=True)
    with lab.radar() as bench, bench.instruments["tec"].device() as tec:
        tec.output(1)
        assert tec.output() == 1
    with closing(Lab(lab.path).connect("radar")) as station, station.instruments["tec"].device() as tec:
        assert tec.output() == 0
    with pytest.raises(InstrumentError, match="tec cannot be replayed"), Replay(lab.recording) as replay:
        jobs.calibrate_rings(Lab(lab.path, replay=replay))


@pytest.mark.parametrize("served", [False, True])
def test_own_instruments_make_a_bench_by_themselves(tmp_path, served):
    (tmp_path / "own.py").write_text(OWN)
    line = {"driver": "own.py:Line", "address": "sim", "bench": "own"}

    def lab_at(address):
        described = {"version": 1, "instruments": {"line": line | {"address": address}}}
        (tmp_path / "lab.yaml").write_text(json.dumps(described))
        return Lab(tmp_path / "lab.yaml")

    def measure(bench, delay_ps):
        if delay_ps == 20 and not stopped:
            stopped.append(True)
            raise KeyboardInterrupt
        return bench.instruments["line"].move_to(delay_ps)

    stopped = []
    with serve_twins(lab_at("sim"), 1000) if served else nullcontext() as found:
        lab = lab_at(found["instruments"]["line"]["address"] if served else "sim")
        assert upkeep.check(lab)["ok"]
        with pytest.raises(KeyboardInterrupt):
            sweep(lab, measure, delay_ps=[0, 10, 20, 30])
        run = sweep(lab, measure, delay_ps=[0, 10, 20, 30], resume=True)
    assert run.dataset()["reading"].values.tolist() == [0, 10, 20, 30]
    assert run.facts["simulated"]
    with pytest.raises(InputError, match="no `radar` section"):
        jobs.calibrate_rings(lab)
    with pytest.raises(InputError, match="no modulators"):
        jobs.modulator_jobs(lab, None)
