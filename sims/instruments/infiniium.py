"""Twin of a Keysight DSOS804A in real-time mode."""

import math

import numpy as np

from ...physics.units import Array
from ..ports import Probes, Surroundings
from ..scpi import ScpiTwin
from ..scpi_syntax import Argument, ScpiError, block, choice, flag, integer, number

_CHANNELS = ("CHANnel1", "CHANnel2", "CHANnel3", "CHANnel4")
_HIGHEST, _LOWEST = 32640, -32704
_ADC_STEP = 64  # 10 bits in a 16-bit word
_MAX_POINTS = 10_000_000


def _clamped(low: float, high: float, argument: Argument) -> float:
    return min(max(number(argument), low), high)


def _automatic(argument: Argument) -> float | str:
    return argument.upper() if argument.upper() in ("AUTO", "MAX") else number(argument, 1, 1e12)  # type: ignore[return-value]


class InfiniiumTwin(ScpiTwin):
    def __init__(self, surroundings: Surroundings, probes: Probes) -> None:
        super().__init__(surroundings, f"KEYSIGHT TECHNOLOGIES,DSOS804A,{surroundings.serial},06.74.00402")
        self._probes, self._noise, self._serial = probes, surroundings.noise, surroundings.serial
        self.on(":SYSTem:ERRor?", lambda form=None: self.next_error_text() if form else self.next_error())
        self.setting(":SYSTem:HEADer", "headers", 0, flag)
        self.setting(":CHANnel#:DISPlay", "shown", 0, flag)
        self.setting(":CHANnel#:INPut", "input", "DC", lambda word: choice(word, "DC", "DC50", "AC"))
        self.setting(":CHANnel#:RANGe", "range", 8.0, lambda volts: _clamped(8e-3, 8.0, volts))
        self.setting(":CHANnel#:OFFSet", "offset", 0.0, lambda volts: _clamped(-4.0, 4.0, volts))
        self.setting(":TIMebase:RANGe", "span", 1e-6, lambda seconds: _clamped(50e-12, 200.0, seconds))
        self.setting(":TIMebase:POSition", "position", 0.0, number)
        self.setting(":TIMebase:REFerence", "anchor", "CENT", lambda w: choice(w, "LEFT", "CENTer", "RIGHt"))
        self.setting(":ACQuire:MODE", "mode", "RTIM", lambda word: choice(word, "RTIMe"))
        self.setting(":ACQuire:INTerpolate", "interpolate", 1, flag)
        self.setting(":ACQuire:POINts[:ANALog]", "points", "AUTO", _automatic)
        self.setting(":ACQuire:SRATe[:ANALog]", "rate", "AUTO", _automatic)
        self.setting(":ACQuire:BANDwidth", "bandwidth", "AUTO", _automatic)
        self.setting(":ACQuire:AVERage", "averaging", 0, flag)
        self.setting(":ACQuire:AVERage:COUNt", "averages", 16, lambda count: round(_clamped(2, 65534, count)))
        self.setting(":TRIGger:MODE", "trigger", "EDGE", lambda word: choice(word, "EDGE"))
        self.setting(":TRIGger:EDGE:SOURce", "source", "CHAN1", lambda w: choice(w, *_CHANNELS, "AUX", "LINE"))
        self.setting(":TRIGger:EDGE:SLOPe", "slope", "POS", lambda word: choice(word, "POSitive"))
        self.setting(":TRIGger:SWEep", "sweep", "AUTO", lambda word: choice(word, "AUTO", "TRIGgered"))
        self.on(":TRIGger:LEVel", lambda source, volts: self.store(self._level_key(source), number(volts)))
        self.on(":TRIGger:LEVel?", lambda source: self.values.get(self._level_key(source), 0.0))
        self.on(":STOP", self._stop)
        self.on(":SINGle", self._single)
        self.on(":DIGitize", self._digitise)
        self.on(":ADER?", self._read_done)
        self.setting(":WAVeform:SOURce", "download", "CHAN1", lambda word: choice(word, *_CHANNELS))
        self.setting(":WAVeform:FORMat", "format", "ASC", lambda word: choice(word, "ASCii", "BYTE", "WORD"))
        self.setting(":WAVeform:BYTeorder", "order", "MSBF", lambda word: choice(word, "MSBFirst", "LSBFirst"))
        self.setting(":WAVeform:STReaming", "streaming", 0, flag)
        self.setting(":WAVeform:SEGMented:ALL", "all_segments", 0, flag)
        self.setting(":WAVeform:VIEW", "view", "ALL", lambda word: choice(word, "ALL", "MAIN"))
        self.on(":WAVeform:PREamble?", self._preamble)
        self.on(":WAVeform:DATA?", self._data)
        self.reset()

    def reset(self) -> None:
        super().reset()
        self.values["shown1"] = 1
        self._records: dict[str, tuple[Array, float, float]] = {}  # codes, volts per code, volts at 0
        self._start_s = self._step_s = 0.0
        self._shots = 0
        self._armed = self._digitising = False
        self._done_at = math.inf

    def clear_status(self) -> None:
        super().clear_status()
        self._done_at = math.inf

    def format(self, header: str, reply: object) -> bytes:
        named = self.values["headers"] and not header.startswith("*")
        return (header[:-1].encode() + b" " if named else b"") + super().format(header, reply)

    def blocked(self) -> bool:
        if self._digitising:
            self._digitise()
        return self._digitising

    def _level_key(self, source: Argument) -> str:
        return "level_" + choice(source, *_CHANNELS, "AUX")

    def _stop(self) -> None:
        self._armed = False

    def _single(self) -> None:
        self._armed = not self._acquire(shots=1)  # :SING never averages
        if not self._armed:
            self._done_at = min(self._done_at, self.clock.now() + self.latencies.scope_capture_s)

    def _digitise(self) -> None:
        shots = self.values["averages"] if self.values["averaging"] else 1
        self._digitising = not self._acquire(shots)
        if not self._digitising:
            self.clock.sleep(self.latencies.scope_capture_s + (shots - 1) * self.latencies.scope_average_s)
            self._done_at = self.clock.now()

    def _read_done(self) -> int:
        if self._armed:
            self._single()
        if self.clock.now() < self._done_at:
            return 0
        self._done_at = math.inf
        return 1

    def _acquire(self, shots: int) -> bool:
        values = self.values
        triggered = self._probes.triggers(values["source"], values.get("level_" + values["source"], 0.0))
        if not triggered and values["sweep"] == "TRIG":
            return False
        paired = (values["shown1"] and values["shown2"]) or (values["shown3"] and values["shown4"])
        rate_hz, bandwidth_hz = (10e9, 4e9) if paired else (20e9, 8e9)
        if isinstance(values["rate"], float):
            rate_hz = min(rate_hz, values["rate"])
        if isinstance(values["bandwidth"], float):
            bandwidth_hz = min(bandwidth_hz, values["bandwidth"])
        points = values["points"] if isinstance(values["points"], float) else values["span"] * rate_hz + 1
        factor = 16 if values["interpolate"] else 1
        rng = self._noise.at("scope", self.clock.now())
        left_s = values["position"] - {"LEFT": 0, "CENT": 0.5, "RIGH": 1}[values["anchor"]] * values["span"]
        # The sample clock is not locked to the trigger, so the origin moves.
        self._start_s, self._step_s, self._shots = (left_s - rng.random() / rate_hz, 1 / (rate_hz * factor), shots)
        time_s = self._start_s + self._step_s * np.arange(min(math.ceil(points) * factor, _MAX_POINTS))
        time_s += 0 if triggered else rng.uniform(0, 1e-3)

        self._records = {}
        for n in (n for n in range(1, 5) if values[f"shown{n}"]):
            if values[f"input{n}"] == "DC50":
                volts = self._probes.volts(n, time_s, bandwidth_hz, shots)
            else:  # unterminated, and slow
                volts = 2 * self._probes.volts(n, time_s, 0.5e9, shots)
            volts_per_code = values[f"range{n}"] / 65536
            codes = (volts - values[f"offset{n}"]) / volts_per_code
            if shots == 1:
                codes = _ADC_STEP * np.rint(codes / _ADC_STEP)
            else:
                codes += rng.normal(0, _ADC_STEP / math.sqrt(12 * shots), codes.size)
            clipped = np.clip(np.rint(codes), _LOWEST, _HIGHEST).astype(np.int16)
            self._records[f"CHAN{n}"] = (clipped, volts_per_code, values[f"offset{n}"])
        return True

    def _preamble(self) -> str:
        codes, volts_per_code, origin_v = self._records.get(self.values["download"], (np.empty(0), 0.0, 0.0))
        form, step_s = ("ASC", "BYTE", "WORD").index(self.values["format"]), self._step_s * bool(codes.size)
        coupling = ("AC", "DC", "DC50").index(self.values["input" + self.values["download"][-1]])
        fields = (
            *(form, 2 if self._shots > 1 else 1, codes.size, self._shots, step_s, self._start_s, 0),
            *(volts_per_code * (256 if form == 1 else 1), origin_v, 0, coupling),
            *(self.values["span"], self._start_s, volts_per_code * 65536, origin_v),
            *('"01 JAN 2000"', '"00:00:00:00"', f'"DSOS804A:{self._serial}"', 0, 100, 2, 1, 8e9, 0),
        )
        return ",".join(f"{field:.12E}" if isinstance(field, float) else str(field) for field in fields)

    def _data(self, first: Argument = "1", count: Argument = str(_MAX_POINTS)) -> bytes:
        if self.values["download"] not in self._records:
            raise ScpiError(41)
        codes, volts_per_code, origin_v = self._records[self.values["download"]]
        codes = codes[integer(first, 1) - 1 :][: integer(count)]
        if self.values["format"] == "ASC":
            return ",".join(f"{volts:.5E}" for volts in codes * volts_per_code + origin_v).encode()
        if self.values["format"] == "BYTE":
            data = (codes >> 8).astype(np.int8).tobytes()
        else:
            data = codes.astype("<i2" if self.values["order"] == "LSBF" else ">i2").tobytes()
        self.clock.sleep(len(data) / self.latencies.scope_bytes_per_s)
        return b"#0" + data if self.values["streaming"] else block(data)
