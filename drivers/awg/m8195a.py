"""The M8195A: internal or extended memory, segments and triggers."""

from collections.abc import Mapping

from ..instrument import exclusive
from .base import KeysightAwg
from .segment import Layout

# The SCPI word, the data channels and the marker channels.
_MODES: dict[str, tuple[str, tuple[int, ...], tuple[int, ...]]] = {
    "single": ("SING", (1,), ()),
    "dual": ("DUAL", (1, 4), ()),
    "four": ("FOUR", (1, 2, 3, 4), ()),
    "marker": ("MARK", (1,), (3, 4)),
    "dual_marker": ("DCM", (1, 2), (3, 4)),
    "duplicate": ("DCD", (1, 2), ()),
}
_RUN_MODES = {"continuous": ":INIT:GATE 0;:INIT:CONT 1", "triggered": ":INIT:CONT 0;:INIT:GATE 0"}
_RUN_MODES["gated"] = ":INIT:CONT 0;:INIT:GATE 1"
_DAC_RATES_HZ = (53.76e9, 65e9)
_DEFAULT_DAC_RATE_HZ = 60e9


class M8195A(KeysightAwg):
    """Until `configure`, it plays channels 1 and 2 from extended memory at 30 GSa/s, with markers on 3 and 4."""

    MODELS = ("M8195A",)
    AMPLITUDE_VPP = (0.075, 1.0)
    WINDOW_V = (-1.0, 3.3)
    _running = "continuous"

    @exclusive
    def configure(
        self,
        *,
        mode: str = "dual_marker",
        memory: str | Mapping[int, str] = "extended",
        sample_rate_hz: float | None = None,
    ) -> None:
        """Stop, and erase all segments. By default, the rate is 60 GSa/s shared by the extended channels."""
        layout = self._plan(mode, memory, sample_rate_hz)
        self._check_run_mode(self._running, layout)
        self._configure(layout)

    @exclusive
    def set_trigger(self, mode: str, *, source: str = "trigger", level_v: float = 0.25, slope: str = "rising") -> None:
        """Stop. After the next start, `triggered` plays the segment once for each trigger, and `gated` while high."""
        mode = self._choose("the trigger mode", mode, {word: word for word in _RUN_MODES})
        source = self._choose("the source", source, {"trigger": "TRIG", "event": "EVEN", "internal": "INT"})
        slope = self._choose("the slope", slope, {"rising": "POS", "falling": "NEG", "either": "EITH"})
        self._check_run_mode(mode, self._layout(False))
        self.stop()
        if mode != "continuous":
            self._set(":ARM:TRIG:LEV", level_v, tolerance=0.01)
            self._write(f":ARM:TRIG:SOUR {source};:ARM:TRIG:SLOP {slope}")
        self._write(_RUN_MODES[mode])
        self._running = mode

    @exclusive
    def trigger(self) -> None:
        """Trigger it from software."""
        if self._running != "triggered" or not self.playing:
            raise self._refuse('trigger() needs set_trigger("triggered"), and then play() or start()')
        self._write(":TRIG:BEG")

    @exclusive
    def set_reference_clock(self, source: str, frequency_hz: float = 10e6) -> None:
        """Stop, and lock to `internal`, the chassis's `backplane`, or an `external` clock of this frequency."""
        source = self._choose("the source", source, {"internal": "INT", "external": "EXT", "backplane": "AXI"})
        if not 10e6 <= frequency_hz <= 17e9:
            raise self._refuse(f"a reference clock must be 10 MHz to 17 GHz, not {frequency_hz:g} Hz")
        self.stop()
        if source == "EXT":
            self._write(f":ROSC:RANG RANG{1 if frequency_hz <= 300e6 else 2}")
            self._set(":ROSC:FREQ", frequency_hz)
        self._set_reference_source(source)

    def _data_channels(self, mode: str) -> tuple[int, ...]:
        return next((data for word, data, _ in _MODES.values() if word == mode), (1,))

    def _default_layout(self, markers: bool) -> Layout:
        return self._plan("dual_marker", "extended", None)

    def _is_in(self, layout: Layout) -> bool:
        return super()._is_in(layout) and layout.settings.endswith(self.query(":INST:MEM:EXT:RDIV?"))

    def _run_mode(self) -> str:
        return self._running

    def _select(self, segment: int) -> None:
        self._write(f":FUNC:MODE ARB;{_RUN_MODES[self._running]}")
        if self._applied and self._applied.extended:
            self._write(f":TRAC{self._applied.extended[0]}:SEL {segment}")

    def _check_run_mode(self, mode: str, layout: Layout) -> None:
        if mode != "continuous" and layout.extended != layout.data:
            raise self._refuse(f"internal memory always loops, so it cannot be {mode}")

    def _plan(self, mode: str, memory: str | Mapping[int, str], rate_hz: float | None) -> Layout:
        word, data, markers = self._choose("the mode", mode, _MODES)
        by_channel = memory if isinstance(memory, Mapping) else dict.fromkeys(data, memory)
        if set(by_channel) != set(data):
            raise self._refuse(f"the memory must be given for channels {data}, not {tuple(by_channel)}")
        kinds = {n: self._choose("the memory", by_channel[n], {"extended": "EXT", "internal": "INT"}) for n in data}
        extended = tuple(channel for channel in data if kinds[channel] == "EXT")
        internal = len(data) - len(extended)
        # Internal memory always plays at the DAC's rate, and a divider of n feeds n extended channels.
        dividers = [divider for divider in ((1,) if internal else (1, 2, 4)) if divider >= len(extended)]
        if not dividers:
            raise self._refuse("beside internal memory, only one extended channel can play at the same rate")
        low, high = _DAC_RATES_HZ
        rate_hz = _DEFAULT_DAC_RATE_HZ / dividers[0] if rate_hz is None else rate_hz
        divider = next((divider for divider in dividers if low <= rate_hz * divider <= high), 0)
        if not divider:
            bands = " or ".join(f"{low / divider / 1e9:g} to {high / divider / 1e9:g}" for divider in dividers)
            raise self._refuse(f"this mode and memory need {bands} GSa/s, not {rate_hz / 1e9:g}")
        # Twice the manual's granularity and minimum, as the maker's tool has it, for a fault in the sequencer.
        step, least = (512 // divider, 2560 // divider) if extended else (128, 128)
        most = 2**20 // {1: 1, 2: 2}.get(len(data), 4) if internal else 2**34 // divider
        sources = "".join(f":TRAC{channel}:MMOD {kind};" for channel, kind in kinds.items())
        return Layout(
            mode=word,
            settings=f":INST:DACM {word};{sources}:INST:MEM:EXT:RDIV DIV{divider}",
            dac_rate_hz=rate_hz * divider,
            sample_rate_hz=rate_hz,
            lengths=range(least, most + 1, step),
            data=data,
            markers=markers,
            extended=extended,
            copies={3: 1, 4: 2} if word == "DCD" else {},
            edge_gap=128 // divider,
        )
