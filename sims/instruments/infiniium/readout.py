"""The scope's downloads and measurements."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ....physics.units import Array
from ...scpi import ScpiTwin
from ...scpi_syntax import Argument, ScpiError, block, choice, flag, integer, one_of
from . import front_end
from .acquirer import Acquirer
from .front_end import Record

CHANNELS = ("CHANnel1", "CHANnel2", "CHANnel3", "CHANnel4")
FUNCTIONS = tuple(f"FUNCtion{n}" for n in range(1, 17))
_FIELDS = {"POINts": 2, "XINCrement": 4, "XORigin": 5, "XREFerence": 6, "YINCrement": 7, "YORigin": 8, "YREFerence": 9}
_FIELDS |= {"XRANge": 11, "XDISplay": 12, "YRANge": 13, "YDISplay": 14, "COMPlete": 19}
_NO_RESULT = 9.99999e37


def _frequency_hz(volts: Array, step_s: float) -> float:
    spectrum = np.abs(np.fft.rfft((volts - volts.mean()) * np.hanning(volts.size), 4 * volts.size))
    return float(spectrum.argmax() / (4 * volts.size * step_s))


_MEASUREMENTS: dict[str, Callable[[Array, float], float]] = {
    "VMAX": lambda volts, _: volts.max(),
    "VMIN": lambda volts, _: volts.min(),
    "VPP": lambda volts, _: np.ptp(volts),
    "VAVerage": lambda volts, _: volts.mean(),
    "VRMS": lambda volts, _: np.sqrt(np.mean(volts**2)),
    "FREQuency": _frequency_hz,
    "PERiod": lambda volts, step_s: 1 / (_frequency_hz(volts, step_s) or 1 / _NO_RESULT),
}


class Readout:
    """Adds its commands to the twin."""

    def __init__(self, twin: ScpiTwin, acquirer: Callable[[], Acquirer], serial: str) -> None:
        self._twin, self._acquirer, self._serial = twin, acquirer, serial
        twin.setting(":WAVeform:SOURce", "download", "CHAN1", one_of(*CHANNELS, *FUNCTIONS))
        twin.setting(":WAVeform:FORMat", "format", "ASC", one_of("ASCii", "BYTE", "WORD", "BINary"))
        twin.setting(":WAVeform:BYTeorder", "order", "MSBF", one_of("MSBFirst", "LSBFirst"))
        twin.setting(":WAVeform:STReaming", "streaming", 0, flag)
        twin.setting(":WAVeform:VIEW", "view", "ALL", one_of("ALL", "MAIN", "WINDow"))
        twin.setting(":WAVeform:SEGMented:ALL", "all_segments", 0, flag)
        twin.setting(":ACQuire:SEGMented:INDex", "index", 1, lambda index: integer(index, 1, twin.values["segments"]))
        twin.on(":WAVeform:PREamble?", lambda: ",".join(map(_printed, self._preamble())))
        for word, index in _FIELDS.items():
            twin.on(f":WAVeform:{word}?", partial(lambda index: self._preamble()[index], index))
        twin.on(":WAVeform:TYPE?", lambda: {1: "RAW", 2: "AVER", 6: "INT"}[int(str(self._preamble()[1]))])
        twin.on(":WAVeform:XUNits?", lambda: "SEC")
        twin.on(":WAVeform:YUNits?", lambda: "VOLT")
        twin.on(":WAVeform:COUNt?", lambda: acquirer().averages_reached(twin.values["download"]))
        twin.on(":WAVeform:DATA?", self._data)
        twin.on(":WAVeform:SEGMented:COUNt?", self._segment_count)
        twin.on(":WAVeform:SEGMented:POINts?", lambda: self._record().codes.shape[1])
        twin.on(":WAVeform:SEGMented:TTAG?", lambda: float(self._record().triggered_s[self._row(self._record())]))
        twin.on(":WAVeform:SEGMented:XLISt?", self._segment_times)
        twin.setting(":MEASure:SOURce", "measured", "CHAN1", one_of(*CHANNELS))
        for word, measure in _MEASUREMENTS.items():
            twin.on(f":MEASure:{word}?", partial(self._measure, measure))

    def _held(self, source: str | None = None) -> Record | None:
        source = source or self._twin.values["download"]
        return self._acquirer().records().get(int(source[-1])) if source.startswith("CHAN") else None

    def _record(self) -> Record:
        if record := self._held():
            return record
        raise ScpiError(41)

    def _row(self, record: Record) -> int:
        return int(min(self._twin.values["index"], len(record.codes)) - 1)

    def _visible(self, record: Record) -> tuple[Array, float]:
        """The codes that a download holds, and the time of the first."""
        values = self._twin.values
        if values["all_segments"]:
            return record.codes.ravel(), float(record.start_s[0])
        codes, start_s = record.codes[self._row(record)], float(record.start_s[self._row(record)])
        if values["view"] != "ALL":
            codes = codes[: round(record.settings["span"] / record.step_s) + 1]
        return codes, start_s

    def _preamble(self) -> list[object]:
        values, record = self._twin.values, self._held()
        form = {"ASC": 0, "BYTE": 1}.get(values["format"], 2)
        channel, taken_with = (record.channel, record.settings) if record else (1, values)
        scales: list[object] = [1, 0, 0, 0.0, 0.0, 0, 0.0, 0.0, 0]
        if record:
            codes, start_s = self._visible(record)
            kind = 2 if record.averages > 1 else 6 if record.interpolated else 1
            volts_per_code = record.volts_per_code * (256 if form == 1 else 1)
            scales = [kind, codes.size, record.averages, record.step_s, start_s, 0, volts_per_code, record.origin_v, 0]
        segments = front_end.segments(taken_with)
        return [
            *(form, *scales, {"AC": 0, "DC": 1, "DC50": 2}.get(values[f"input{channel}"], 3)),
            *(
                taken_with["span"],
                front_end.left_s(taken_with),
                taken_with[f"range{channel}"],
                taken_with[f"offset{channel}"],
            ),
            *('"01 JAN 2000"', '"00:00:00:00"', f'"DSOS804A:{self._serial}"', 2 * bool(segments), 100 * bool(record)),
            *(2, 1, front_end.bandwidth_hz(taken_with), 0.0),
            *[segments] * bool(segments and values["all_segments"]),
        ]

    def _data(self, first: Argument = "1", count: Argument = str(front_end.MAX_POINTS)) -> bytes:
        values, record = self._twin.values, self._record()
        codes = self._visible(record)[0][integer(first, 1) - 1 :][: integer(count)]
        if values["format"] == "ASC":
            return ",".join(map("{:.5E}".format, (codes * record.volts_per_code + record.origin_v).tolist())).encode()
        return self._binary(codes >> 8, "i1") if values["format"] == "BYTE" else self._binary(codes, "i2")

    def _binary(self, numbers: Array, kind: str) -> bytes:
        data = numbers.astype(("<" if self._twin.values["order"] == "LSBF" else ">") + kind).tobytes()
        self._twin.clock.sleep(len(data) / self._twin.latencies.scope_bytes_per_s)
        return b"#0" + data if self._twin.values["streaming"] else block(data)

    def _segment_count(self) -> int:
        record = self._held()
        return front_end.segments(record.settings) if record else 0

    def _segment_times(self, kind: Argument) -> bytes:
        record, kind = self._record(), choice(kind, "TTAG", "RELXorigin", "ABSXorigin")
        times_s = record.triggered_s * (kind != "RELX") + record.start_s * (kind != "TTAG")
        if self._twin.values["format"] == "ASC":
            return ",".join(map(_printed, times_s.tolist())).encode()
        return self._binary(times_s, "f8")

    def _measure(self, measure: Callable[[Array, float], float], *arguments: Argument) -> float:
        words = [choice(word, *CHANNELS, "DISPlay", "CYCLe", "AC", "DC") for word in arguments]
        record = self._held(next((word for word in words if word.startswith("CHAN")), self._twin.values["measured"]))
        if record is None:
            return _NO_RESULT
        volts = record.codes[self._row(record)] * record.volts_per_code + record.origin_v
        return float(measure(volts - volts.mean() * ("AC" in words), record.step_s))


def _printed(field: object) -> str:
    return f"{field:.12E}" if isinstance(field, float) else str(field)
