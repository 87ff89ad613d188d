"""The M8194A: one segment for each channel, three bands of rates, and no triggers."""

from ..errors import SwitchedOff
from ..instrument import exclusive
from .base import KeysightAwg
from .segment import Layout

# The SCPI word, the data channels and the marker channels.
_MODES: dict[str, tuple[str, tuple[int, ...], tuple[int, ...]]] = {
    "single": ("SING", (1,), ()),
    "dual": ("DUAL", (1, 2), ()),
    "four": ("FOUR", (1, 2, 3, 4), ()),
    "marker": ("MARK", (1,), (2, 3)),
    "dual_marker": ("DCM", (1, 2), (3, 4)),
}
_BANDS_HZ = {"LOW": (95.6e9, 100.2e9), "MED": (107.2e9, 112.2e9), "HIGH": (115.2e9, 120.2e9)}
_DEFAULT_RATE_HZ = 120e9


class M8194A(KeysightAwg):
    """Until `configure`, it plays four channels at 120 GSa/s, or two when markers are asked for."""

    MODELS = ("M8194A",)
    AMPLITUDE_VPP = (0.075, 0.8)
    WINDOW_V = (-1.0, 2.5)
    OFF_GROUND_V = 0.4

    @exclusive
    def configure(self, *, mode: str = "four", sample_rate_hz: float = _DEFAULT_RATE_HZ) -> None:
        """Stop, and erase the waveforms."""
        self._configure(self._plan(mode, sample_rate_hz))

    @exclusive
    def set_reference_clock(self, source: str, frequency_hz: float | None = None) -> None:
        """Stop, and lock to `internal`, or to an `external` clock of this frequency."""
        source = self._choose("the source", source, {"internal": "INT", "external": "EXT"})
        if source == "EXT" and not (frequency_hz and 200e6 <= frequency_hz <= 300e6):
            raise self._refuse(f"an external clock needs a frequency_hz of 200 to 300 MHz, not {frequency_hz}")
        self.stop()
        if source == "EXT" and frequency_hz:
            self._set(":ROSC:EXT:FREQ", frequency_hz)
        self._set_reference_source(source)

    def _data_channels(self, mode: str) -> tuple[int, ...]:
        return next((data for word, data, _ in _MODES.values() if word == mode), (1,))

    def _default_layout(self, markers: bool) -> Layout:
        return self._plan("dual_marker" if markers else "four", _DEFAULT_RATE_HZ)

    def _check_status(self) -> None:
        if self._integer(":STAT:QUES:FREQ:COND?") & 1:
            raise self._fault("its external reference clock is missing or unstable")
        if tripped := self._integer(":STAT:QUES:VOLT:COND?"):
            raise self._fault(
                f"output {tripped.bit_length()} shut itself off for protection; check its load", SwitchedOff
            )

    def _plan(self, mode: str, rate_hz: float) -> Layout:
        word, data, markers = self._choose("the mode", mode, _MODES)
        band = next((band for band, (low, high) in _BANDS_HZ.items() if low <= rate_hz <= high), None)
        if band is None:
            bands = ", ".join(f"{low / 1e9:g} to {high / 1e9:g}" for low, high in _BANDS_HZ.values())
            raise self._refuse(f"the rate must be in one of {bands} GSa/s, not {rate_hz / 1e9:g}")
        settings = f":INST:DACM {word};:FREQ:RANG {band};:FREQ:RAST {rate_hz:.12g}"
        return Layout(word, settings, rate_hz, rate_hz, range(128, 524_288 + 1, 128), data, markers)
