"""A stored sweep: set a voltage within its limits, and read a current.

Each gives a function of the voltages, which sweeps and returns a function that reads the stored currents back.
With `joined`, the setting and the reading are sent at once. With `tuned`, Nagle's algorithm is off.
The peers connect beforehand. Ours connects, and makes the bench safe, within each sweep.
"""

import socket
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from threading import Thread

import qcodes
import yaml
from pymeasure import experiment
from pymeasure.instruments import Instrument, validators
from qcodes import dataset

from lightloop.app import Lab, sweep
from lightloop.drivers import LimitError, ScpiInstrument

from .server import HOST

_JOINED = ":SOUR:VOLT %.9g;:MEAS:CURR?"


class SourceMeter(ScpiInstrument):
    MODELS = ("SM1",)

    def amps_at(self, volts):
        return self.write_and_parse(self._bias(volts), ":MEAS:CURR?", float)

    def set_volts(self, volts):
        self.write(self._bias(volts))

    def amps(self):
        return self.parse(":MEAS:CURR?", float)

    def make_safe(self):
        self.set_volts(0)

    def _bias(self, volts):
        if not -10 <= volts <= 10:
            raise LimitError(f"{self.name}: {volts:g} V is outside -10 to 10")
        return f":SOUR:VOLT {volts:.9g}"


def lab_of(address, folder):
    meter = {"driver": f"{__name__}:SourceMeter", "address": address, "bench": "own"}
    (path := folder / "lab.yaml").write_text(yaml.safe_dump({"version": 1, "instruments": {"meter": meter}}))
    return Lab(path)


def in_one_call(bench, bias_v):
    return bench.instruments["meter"].amps_at(bias_v)


def in_two_calls(bench, bias_v):
    """The write waits for its error check, so this takes two round trips."""
    meter = bench.instruments["meter"]
    meter.set_volts(bias_v)
    return meter.amps()


@contextmanager
def with_lightloop(address, folder, joined):
    lab, measure = lab_of(address, folder), in_one_call if joined else in_two_calls

    def run(volts):
        stored = sweep(lab, measure, bias_v=volts)
        return lambda: stored.dataset()["reading"].values

    yield run


@contextmanager
def with_qcodes(address, folder, tuned, joined):
    dataset.initialise_or_create_database_at(folder / "qcodes.db")
    meter = qcodes.instrument.VisaInstrument(f"meter{tuned:d}{joined:d}", address, terminator="\n", visalib="@py")
    bias = meter.add_parameter("bias", set_cmd=":SOUR:VOLT {:.9g}", vals=qcodes.validators.Numbers(-10, 10))
    current = meter.add_parameter("current", get_cmd=":MEAS:CURR?", get_parser=float)
    _set_nagle(meter.visa_handle, on=not tuned)
    plan = dataset.Measurement(dataset.load_or_create_experiment(meter.name, "loopback"))
    plan.register_parameter(bias).register_parameter(current, setpoints=(bias,))

    def run(volts):
        with redirect_stdout(StringIO()), plan.run() as saver:
            for value in volts.tolist():
                if joined:
                    bias.validate(value)
                    amps = float(meter.ask(_JOINED % value))
                else:
                    bias(value)
                    amps = current()
                saver.add_result((bias, value), (current, amps))
        return lambda: saver.dataset.get_parameter_data()[current.full_name][current.full_name]

    try:
        yield run
    finally:
        meter.close()


class _PyMeasureMeter(Instrument):
    bias = Instrument.setting(
        ":SOUR:VOLT %.9g", "Set the voltage.", validator=validators.strict_range, values=[-10, 10]
    )
    current = Instrument.measurement(":MEAS:CURR?", "Measure the current.")


class _PyMeasureSweep(experiment.Procedure):
    DATA_COLUMNS = ("bias", "current")

    def execute(self):
        for value in self.volts.tolist():
            if self.joined:
                amps = float(self.meter.ask(_JOINED % validators.strict_range(value, [-10, 10])))
            else:
                self.meter.bias = value
                amps = self.meter.current
            self.emit("results", {"bias": value, "current": amps})
            if self.should_stop():
                break


@contextmanager
def with_pymeasure(address, folder, tuned, joined):
    ends = {"read_termination": "\n", "write_termination": "\n"}
    meter = _PyMeasureMeter(address, "meter", includeSCPI=False, visa_library="@py", **ends)
    _set_nagle(meter.adapter.connection, on=not tuned)

    def run(volts):
        procedure = _PyMeasureSweep()
        procedure.meter, procedure.volts, procedure.joined = meter, volts, joined
        results = experiment.Results(procedure, experiment.unique_filename(str(folder)))
        (worker := experiment.Worker(results)).start()
        Thread.join(worker)  # its own join does not wait for the file to be closed
        return lambda: results.data["current"].to_numpy()

    try:
        yield run
    finally:
        meter.adapter.close()


@contextmanager
def with_socket(address, folder):
    """The floor: no limit, no error check and nothing stored."""
    with socket.create_connection((HOST, int(address.split("::")[2]))) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def run(volts):
            found = []
            for value in volts.tolist():
                link.sendall(b":SOUR:VOLT %.9g\n" % value)
                link.sendall(b":MEAS:CURR?\n")
                found.append(float(link.recv(100)))
            return lambda: found

        yield run


def _set_nagle(resource, on):
    """pyvisa-py leaves it on, and refuses the VISA attribute."""
    if not on:
        resource.visalib.sessions[resource.session].interface.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
