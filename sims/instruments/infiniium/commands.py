"""The scope's settings and run control."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...ports import Probes, Surroundings
from ...scpi import ScpiTwin
from ...scpi_syntax import Argument, ScpiError, choice, flag, integer, number, one_of, text
from . import front_end
from .acquirer import Acquirer
from .readout import CHANNELS, FUNCTIONS, Readout

_DISPLAY_ONLY = (
    "headers",
    "gui",
    "download",
    "format",
    "order",
    "streaming",
    "all_segments",
    "view",
    "index",
    "measured",
)


def _clamped(low: float, high: float, unit: str = "", times: float = 1) -> Callable[[Argument], float]:
    """It takes the nearest value that it can, without an error."""
    return lambda argument: min(max(times * number(argument, unit=unit), low), high)


def _or_word(parse: Callable[[Argument], float], *words: str) -> Callable[[Argument], float | str]:
    return lambda argument: text(argument).upper() if text(argument).upper() in words else parse(argument)


class InfiniiumTwin(ScpiTwin):
    ERROR_BIT = 0  # here that bit means a message on the screen

    def __init__(self, surroundings: Surroundings, probes: Probes) -> None:
        super().__init__(surroundings, f"KEYSIGHT TECHNOLOGIES,DSOS804A,{surroundings.serial},06.74.00402")
        self._new_acquirer = partial(Acquirer, surroundings, probes)
        self.on("*OPT?", lambda: "0")
        self.on(":SYSTem:ERRor?", self._read_error)
        self.on(":SYSTem:PRESet", lambda kind=None: self.reset())
        self.setting(":SYSTem:HEADer", "headers", 0, flag)
        self.setting(":SYSTem:LONGform", "long_form", 0, flag)
        self.setting(":SYSTem:GUI", "gui", "ON", one_of("ON", "OFF", "LOCK"))
        self._channel_commands()
        self._acquisition_commands()
        self._trigger_commands()
        self._run_commands()
        Readout(self, lambda: self.acquirer, surroundings.serial)
        self.reset()
        probes.on_burst = self._on_burst

    def _channel_commands(self) -> None:
        self.setting(":CHANnel#:DISPlay", "shown", 0, flag)
        self.setting(":CHANnel#:INPut", "input", "DC", one_of("DC", "DC50", "AC", "LFR1", "LFR2"))
        self.setting(":CHANnel#:RANGe", "range", 8.0, _clamped(8e-3, 8.0, "V"))
        self.on(":CHANnel#:SCALe", lambda n, volts: self.store(f"range{n}", _clamped(8e-3, 8.0, "V", 8)(volts)))
        self.on(":CHANnel#:SCALe?", lambda n: self.values[f"range{n}"] / 8)
        self.setting(":CHANnel#:OFFSet", "offset", 0.0, _clamped(-4.0, 4.0, "V"))
        self.on(":CHANnel#:DIFFerential?", lambda _: 0)
        for function in FUNCTIONS:  # the twin computes none, so each is off
            self.on(f":{function}:DISPlay?", lambda: 0)
            self.on(f":{function}?", lambda: "ADD CHAN1,CHAN2")

    def _acquisition_commands(self) -> None:
        self.setting(":TIMebase:RANGe", "span", 1e-6, _clamped(50e-12, 200.0, "S"))
        self.on(":TIMebase:SCALe", lambda seconds: self.store("span", _clamped(50e-12, 200.0, "S", 10)(seconds)))
        self.on(":TIMebase:SCALe?", lambda: self.values["span"] / 10)
        self.setting(":TIMebase:POSition", "position", 0.0, _clamped(-200.0, 200.0, "S"))
        self.setting(":TIMebase:REFerence", "anchor", "CENT", one_of("LEFT", "CENTer", "RIGHt"))
        self.setting(":TIMebase:REFClock", "external_clock", 0, flag)
        self.setting(":TIMebase:ROLL:ENABle", "roll", 0, flag)
        modes = one_of("RTIMe", "ETIMe", "PDETect", "HRESolution", "SEGMented", "SEGPdetect", "SEGHres")
        self.setting(":ACQuire:MODE", "mode", "RTIM", modes)
        factors = ("INT1", "INT2", "INT4", "INT8", "INT16")
        self.setting(":ACQuire:INTerpolate", "interpolate", 1, _or_word(flag, *factors))
        self._automatic(":ACQuire:POINts", "points", _clamped(16, front_end.MAX_POINTS), front_end.points)
        self._automatic(":ACQuire:SRATe", "rate", _clamped(10, front_end.TOP_RATE_HZ, "HZ"), front_end.rate_hz, "MAX")
        self.setting(":ACQuire:BANDwidth", "bandwidth", "AUTO", _or_word(_clamped(20e6, 8e9, "HZ"), "AUTO", "MAX"))
        self.on(":ACQuire:BANDwidth?", lambda: front_end.bandwidth_hz(self.values))
        self.on(":ACQuire:BANDwidth:FRAMe?", lambda: front_end.TOP_BANDWIDTH_HZ)
        self.on(":ACQuire:BANDwidth:TESTLIMITS?", lambda: f"1,<numeric>2.00E+07:{front_end.TOP_BANDWIDTH_HZ:.2E}")
        self.on(":ACQuire:SRATe:TESTLIMITS?", lambda: f"1,<numeric>1.00E+01:{front_end.TOP_RATE_HZ:.2E}")
        self.on(":ACQuire:POINts:TESTLIMITS?", lambda: f"1,<numeric>16:{front_end.MAX_POINTS}")
        self.setting(":ACQuire:AVERage", "averaging", 0, flag)
        self.setting(":ACQuire[:AVERage]:COUNt", "averages", 16, lambda count: round(_clamped(2, 65534)(count)))
        self.setting(":ACQuire:COMPlete", "complete", 90, lambda percent: integer(percent, 0, 100))
        self.setting(":ACQuire:SEGMented:COUNt", "segments", 2, lambda count: round(_clamped(2, 65536)(count)))

    def _automatic(
        self, spec: str, key: str, parse: Callable[[Argument], float], actual: Callable[[Any], float], *words: str
    ) -> None:
        """A request, whose query gives what the scope really uses."""
        spec += "[:ANALog]"
        self.setting(spec, key, "AUTO", _or_word(parse, "AUTO", *words))
        self.on(f"{spec}?", lambda: actual(self.values))
        self.on(f"{spec}:AUTO", lambda on: self.store(key, "AUTO" if flag(on) else actual(self.values)))
        self.on(f"{spec}:AUTO?", lambda: int(self.values[key] == "AUTO"))

    def _trigger_commands(self) -> None:
        self.setting(":TRIGger:MODE", "trigger", "EDGE", one_of("EDGE"))
        self.setting(":TRIGger:EDGE:SOURce", "source", "CHAN1", one_of(*CHANNELS, "AUX", "LINE"))
        self.setting(":TRIGger:EDGE:SLOPe", "slope", "POS", one_of("POSitive", "NEGative", "EITHer"))
        self.setting(":TRIGger:SWEep", "sweep", "AUTO", one_of("AUTO", "TRIGgered"))
        self.setting(":TRIGger:HOLDoff", "holdoff", 1e-7, _clamped(1e-7, 10.0, "S"))
        self.on(":TRIGger:LEVel", lambda source, volts: self.store(self._level(source), _clamped(-5, 5, "V")(volts)))
        self.on(":TRIGger:LEVel?", lambda source: float(self.values.get(self._level(source), 0)))

    def _run_commands(self) -> None:
        for spec in (":RUN", "*TRG"):
            self.on(spec, lambda: self.acquirer.start("RUN"))
        self.on(":SINGle", lambda: self.acquirer.start("SING"))
        self.on(":STOP", lambda: self.acquirer.stop())
        self.on(":CDISplay", lambda: self.acquirer.erase())
        self.on(":DIGitize", self._digitise)
        self.on(":RSTate?", lambda: self.acquirer.state)
        self.on(":ASTate?", lambda: self.acquirer.status())
        for name in ("AER", "ADER", "PDER", "TER", "ATER"):
            self.on(f":{name}?", partial(self._read_flag, name))

    def reset(self) -> None:
        super().reset()
        self.values["shown1"] = 1
        self.acquirer = self._new_acquirer(self.values)

    def store(self, key: str, value: object) -> None:
        if key == "averaging" and value and self.values["mode"] == "PDET":
            raise ScpiError(-221)
        changed = self.values.get(key) != value and key not in _DISPLAY_ONLY
        super().store(key, value)
        if changed and self.acquirer.state != "STOP":  # it begins again
            self.acquirer.erase()
            self.acquirer.start(self.acquirer.state)

    def clear_status(self) -> None:
        super().clear_status()
        self.acquirer.flags.clear()

    def format(self, header: str, reply: object) -> bytes:
        named = self.values["headers"] and not header.startswith("*")
        joint = b":" if header.startswith(":FUNC") and header.count(":") == 1 else b" "  # its operator is a header
        return (header[:-1].encode() + joint if named else b"") + super().format(header, reply)

    def blocked(self) -> bool:
        self.acquirer.catch_up()
        return self.acquirer.state == "DIG"

    def unblock(self) -> None:
        if self.acquirer.state == "DIG":
            self.acquirer.stop()

    def _on_burst(self) -> None:
        with self.lock:
            self.acquirer.on_burst()

    def _read_error(self, form: Argument = "NUMB") -> object:
        return self.next_error_text() if choice(form, "NUMBer", "STRing") == "STR" else self.next_error()

    def _level(self, source: Argument) -> str:
        return "level_" + choice(source, *CHANNELS, "AUX")

    def _read_flag(self, name: str) -> int:
        raised = name in self.acquirer.flags
        self.acquirer.flags.discard(name)
        return int(raised)

    def _digitise(self, *sources: Argument) -> None:
        """Named channels are acquired alone, and left off the display."""
        if not (named := [choice(source, *CHANNELS) for source in sources]):
            self.acquirer.start("DIG")
            return
        self.values |= {f"shown{n}": int(f"CHAN{n}" in named) for n in range(1, 5)}
        self.acquirer.start("DIG")
        if self.acquirer.state == "STOP":
            self.values |= {f"shown{n}": 0 for n in range(1, 5)}
