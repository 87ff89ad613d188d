"""The `radar` and `frequency` sections of lab.yaml: roles, wiring and limits."""

from collections.abc import Hashable, Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from ..sims.settings import Section

AwgChannel = Annotated[int, Field(ge=1, le=4)]
DataChannel = Annotated[int, Field(ge=1, le=2)]  # the other two carry markers
Vpp = Annotated[float, Field(ge=0.075, le=1.0)]

# For each key that names an instrument: that name, and the drivers that can fill the role.
Roles = dict[str, tuple[str, tuple[str, ...]]]
_OSAS = ("aq6370", "waveanalyzer")


def _require_distinct(rule: str, values: Iterable[Hashable]) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{rule}, but {value} appears twice")
        seen.add(value)


class Chip(Section):
    name: str = Field(min_length=1)
    fsr_nm: float = Field(gt=0, le=100)
    nm_per_mw: PositiveFloat
    settle_s: NonNegativeFloat


class Input(Section):
    wavelength_nm: float
    awg_channel: DataChannel


class Bank(Section):
    evs_outputs: tuple[Annotated[int, Field(ge=0, le=63)], ...]
    delay_line: str
    fixed_delay_ps: float


class ChipLayer(Section):
    tap_spacing_ps: float = Field(ge=100, le=10_000)
    sideband_ghz: float = Field(ge=-12, le=12)

    @model_validator(mode="after")
    def _above_its_signal(self) -> Self:
        if 0 < abs(self.sideband_ghz) < (rate_ghz := 1000 / self.tap_spacing_ps):
            raise ValueError(f"sideband_ghz must be 0, or at least ±{rate_ghz:.3g}, the rate of this layer's samples")
        return self


class WiringLimits(Section):
    max_vpp: NonNegativeFloat


class WiringStates(Section):
    antennas: WiringLimits
    playback: WiringLimits


class Pulse(Section):
    awg_channel: DataChannel
    centre_ghz: float = Field(gt=0, le=12)
    bandwidth_ghz: float = Field(ge=0.5, le=8)
    amplitude_vpp: Vpp


class Capture(Section):
    channel: int = Field(ge=1, le=4)
    trigger: Literal["AUX", "CHAN1", "CHAN2", "CHAN3", "CHAN4"]
    trigger_level_v: float
    range_v: tuple[float, float]
    averages: int = Field(ge=1, le=65_534)

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if not 0.008 <= self.range_v[1] - self.range_v[0] <= 7.5:
            raise ValueError("range_v must ascend, by 0.008 to 7.5 V")
        return self


class RadarConfig(Section):
    awg: str
    scope: str
    evs: str
    osa: str
    chip: Chip
    channels_nm: tuple[Annotated[float, Field(ge=1200, le=1700)], ...] = Field(min_length=1, max_length=16)
    inputs: tuple[Input, ...] = Field(min_length=1)
    banks: tuple[Bank, ...] = Field(min_length=1, max_length=16)
    layers: tuple[ChipLayer, ...] = Field(min_length=1)
    wiring_states: WiringStates
    playback_vpp: Vpp
    pulse: Pulse
    capture: Capture

    @property
    def shape(self) -> tuple[int, int]:
        """Banks, and rings in each."""
        return len(self.banks), len(self.channels_nm)

    @property
    def driven(self) -> list[int]:
        """The channel that carries each input."""
        return [self.channels_nm.index(item.wavelength_nm) for item in self.inputs]

    @property
    def spacing_nm(self) -> float:
        """The smallest gap between channels, counting the one across the end of the FSR."""
        ends = (*self.channels_nm, self.channels_nm[0] + self.chip.fsr_nm)
        return min(ends[index + 1] - ends[index] for index in range(len(self.channels_nm)))

    def layer(self, index: int) -> ChipLayer:
        return self.layers[min(index, len(self.layers) - 1)]

    def line_offsets_ps(self, layer: ChipLayer) -> list[float]:
        """What each delay line must add for this tap spacing, the least being 0."""
        needed = [tap * layer.tap_spacing_ps - bank.fixed_delay_ps for tap, bank in enumerate(self.banks)]
        return [delay - min(needed) for delay in needed]

    @property
    def osa_need(self) -> tuple[float, str]:
        """The coarsest resolution in nm, and what for. A ring's line is some 0.2 nm wide."""
        return 0.05, "reading a ring's line shape"

    def roles(self) -> Roles:
        lines = enumerate(bank.delay_line for bank in self.banks)
        return {
            "awg": (self.awg, ("m8195a", "m8194a")),
            "evs": (self.evs, ("evs",)),
            "scope": (self.scope, ("infiniium",)),
            "osa": (self.osa, _OSAS),
            **{f"banks[{index}].delay_line": (name, ("mdl002", "manual_delay")) for index, name in lines},
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.spacing_nm < 0.5:
            raise ValueError("channels_nm must ascend by 0.5 nm or more, and fit within one chip.fsr_nm")
        for index, item in enumerate(self.inputs):
            if item.wavelength_nm not in self.channels_nm:
                raise ValueError(f"inputs[{index}].wavelength_nm must be one of channels_nm, {self.channels_nm}")
        for index, bank in enumerate(self.banks):
            if len(bank.evs_outputs) != len(self.channels_nm):
                raise ValueError(f"banks[{index}].evs_outputs must have {len(self.channels_nm)}, one for each channel")
        _require_distinct("inputs must each have their own wavelength_nm", (item.wavelength_nm for item in self.inputs))
        _require_distinct("inputs must each have their own awg_channel", (item.awg_channel for item in self.inputs))
        _require_distinct(
            "banks must have evs_outputs that all differ",
            (output for bank in self.banks for output in bank.evs_outputs),
        )
        if self.playback_vpp > (limit := self.wiring_states.playback.max_vpp):
            raise ValueError(f"playback_vpp must be at most wiring_states.playback.max_vpp, {limit:g}")
        if self.pulse.amplitude_vpp > (limit := self.wiring_states.antennas.max_vpp):
            raise ValueError(f"pulse.amplitude_vpp must be at most wiring_states.antennas.max_vpp, {limit:g}")
        return self


class Reference(Section):
    awg_channel: AwgChannel
    frequency_ghz: int = Field(ge=1, le=45)
    amplitude_vpp: float = Field(ge=0.075, le=0.8)
    lock_s: NonNegativeFloat = 5.0


class CircuitLayer(Section):
    filter: str
    passband_ghz: int = Field(ge=10)
    awg_channel: AwgChannel
    drive_vpp: float = Field(ge=0.075, le=0.8)


Thz = Annotated[float, Field(ge=191.3, le=196.2)]


class FrequencyConfig(Section):
    awg: str
    osa: str
    spacing_ghz: int = Field(ge=20, le=45)
    inputs_thz: tuple[Thz, ...] = Field(min_length=2)
    classes_thz: tuple[Thz, ...] = Field(min_length=2)
    reference: Reference
    layers: tuple[CircuitLayer, ...] = Field(min_length=1)
    max_vpp: NonNegativeFloat

    @property
    def osa_need(self) -> tuple[float, str]:
        """The coarsest resolution in nm, and what for: a quarter of the spacing leaves dark gaps between modes."""
        return self.spacing_ghz * 0.008 / 4, f"telling modes {self.spacing_ghz} GHz apart"

    def roles(self) -> Roles:
        filters = enumerate(layer.filter for layer in self.layers)
        return {
            "awg": (self.awg, ("m8194a",)),
            "osa": (self.osa, _OSAS),
            **{f"layers[{index}].filter": (name, ("waveshaper",)) for index, name in filters},
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key, modes in (("inputs_thz", self.inputs_thz), ("classes_thz", self.classes_thz)):
            _require_distinct(f"{key} must all differ", (round(mode, 3) for mode in modes))
            for mode in modes:
                if round((mode - self.inputs_thz[0]) * 1e3) % self.spacing_ghz:
                    raise ValueError(f"{key} must be whole steps of spacing_ghz from {self.inputs_thz[0]}, not {mode}")
        for index, layer in enumerate(self.layers):
            if layer.passband_ghz > (widest := self.spacing_ghz - 10):
                raise ValueError(
                    f"layers[{index}].passband_ghz must be at most {widest}, to leave 10 GHz between modes"
                )
            if layer.drive_vpp > self.max_vpp:
                raise ValueError(f"layers[{index}].drive_vpp must be at most max_vpp, {self.max_vpp:g}")
            if layer.awg_channel == self.reference.awg_channel:
                raise ValueError(f"layers[{index}].awg_channel must not be the reference's channel")
        if len({(layer.awg_channel, layer.drive_vpp) for layer in self.layers}) > len(
            {layer.awg_channel for layer in self.layers}
        ):
            raise ValueError("layers that share an awg_channel must have the same drive_vpp")
        return self


class OwnBenchConfig(Section):
    """The bench of the instruments that say `bench: own`. It has no section in lab.yaml."""

    def roles(self) -> Roles:
        return {}
