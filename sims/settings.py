"""The twins' imperfections and latencies. The defaults are the reference benches.

A `_spread` is the half width of a uniform draw, and a pair is the range of one.
"""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("the first number must not be above the second")
    return pair


Share = Annotated[float, Field(ge=0, lt=1)]
Range = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)]
Shares = Annotated[tuple[Share, Share], AfterValidator(_ascending)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


# What a copy of a chip takes from its calibration. The measured heaters' responses include their DACs' errors.
DAC_ERRORS = ("dac_offset_spread_v", "dac_gain_spread", "dac_inl_lsb")
_COPIED = (
    "q", "peak_drop", "cold_offset_rms_nm", "splitting_linewidths", "ripple_db", "envelope_db_at_10_nm",
    "heater_spread", "resistance_rise", "neighbour_crosstalk", "least_crosstalk", "channel_power_spread", *DAC_ERRORS,
)  # fmt: skip


class RadarTwinSettings(Section):
    copy_of: Path | None = None  # a stored ring calibration, from lab.yaml's folder
    # Rings
    q: Range = (4000, 8000)
    peak_drop: Shares = (0.7, 0.9)
    cold_offset_rms_nm: NonNegativeFloat = 1.0
    splitting_linewidths: NonNegativeFloat = 0.3
    ripple_db: NonNegativeFloat = 0.2
    envelope_db_at_10_nm: NonNegativeFloat = 1.0
    # Heaters and temperature
    heater_spread: Share = 0.1
    resistance_rise: Shares = (0.02, 0.05)
    neighbour_crosstalk: Share = 0.05
    least_crosstalk: Share = 0.005
    settling_s: PositiveFloat = 0.01
    nm_per_k: NonNegativeFloat = 0.08
    fast_temperature_k: NonNegativeFloat = 0.001
    drift_k_in_an_hour: NonNegativeFloat = 0.01
    # DACs, before the amplifier
    dac_offset_spread_v: NonNegativeFloat = 0.008
    dac_gain_spread: Share = 0.002
    dac_inl_lsb: NonNegativeFloat = 4.0
    # Modulators
    channel_power_spread: Share = 0.1
    v_pi: PositiveFloat = 1.8
    bias_spread_rad: NonNegativeFloat = 0.05
    extinction_db: PositiveFloat = 25.0
    # Taps and detection
    path_spread_ps: NonNegativeFloat = 30.0
    delay_loss_db: NonNegativeFloat = 0.3
    detector_spread: Share = 0.1
    detector_bandwidth_ghz: PositiveFloat = 15.0
    full_signal_v: PositiveFloat = 0.02
    dark_spread_v: NonNegativeFloat = 0.002
    detector_noise: NonNegativeFloat = 0.01
    scope_noise: Share = 0.0003
    jitter_ps: NonNegativeFloat = 2.0
    clock_spread: Annotated[float, Field(ge=0, le=1e-4)] = 5e-6
    # Scene
    placement_spread_m: NonNegativeFloat = 0.02
    size_spread: Share = 0.03
    antenna_spread_db: NonNegativeFloat = 2.0
    clutter_amplitude: NonNegativeFloat = 0.08
    # OSA
    level_noise: NonNegativeFloat = 0.002
    noise_floor_dbm: float = -70.0
    axis_offset_nm: float = 0.01
    axis_jitter_nm: NonNegativeFloat = 0.002
    fibre_spread_db: NonNegativeFloat = 0.3

    @model_validator(mode="after")
    def _drawn_or_copied(self) -> Self:
        for key in _COPIED if self.copy_of else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} has no meaning with copy_of, whose calibration has measured it")
        return self


class FrequencyTwinSettings(Section):
    amplitude_spread: Share = 0.15
    path_phase_rad: NonNegativeFloat = 6.283185307179586
    drift_rad_in_an_hour: NonNegativeFloat = 0.02
    jitter_rad: NonNegativeFloat = 0.08
    loss_db: NonNegativeFloat = 15.6
    v_pi: PositiveFloat = 0.54743  # at the AWG's output: 0.5 Vpp equalises carrier and first sideband
    v_pi_spread: Share = 0.07
    second_harmonic_dbc: float = -30.0
    filter_resolution_ghz: PositiveFloat = 10.0
    phase_nonlinearity: Share = 0.02
    phase_loss_db: NonNegativeFloat = 0.2
    snr_db: PositiveFloat = 28.0
    mode_noise: NonNegativeFloat = 0.04
    mode_gain_spread: Share = 0.1


class Latencies(Section):
    operator_s: NonNegativeFloat = 30.0
    message_s: NonNegativeFloat = 0.0005
    scope_capture_s: NonNegativeFloat = 0.05
    scope_average_s: NonNegativeFloat = 0.001
    scope_bytes_per_s: PositiveFloat = 50e6
    awg_load_s: NonNegativeFloat = 0.5
    awg_bytes_per_s: PositiveFloat = 20e6
    aq6370_sweep_s: NonNegativeFloat = 1.0
    waveanalyzer_sweep_s: PositiveFloat = 0.1
    waveshaper_upload_s: NonNegativeFloat = 1.1


LINK_FAULTS = ("late", "lost", "truncated", "garbled", "disconnect", "power_cycle")
_NEEDS = dict.fromkeys((*LINK_FAULTS, "stuck"), ("instrument",)) | {
    "open_heater": ("bank", "ring"),
    "swapped_heaters": ("bank", "ring", "other"),
    "warm": ("kelvin",),
}
_TAKES = dict.fromkeys(LINK_FAULTS[:4], ("count",)) | {"dark_laser": ("channel",)}


class Fault(Section):
    """It begins `at_s` after the twins were opened, and lasts `for_s`."""

    kind: Literal[
        "late", "lost", "truncated", "garbled", "disconnect", "power_cycle",
        "stuck", "open_heater", "swapped_heaters", "warm", "dark_laser", "lost_lock",
    ]  # fmt: skip
    at_s: NonNegativeFloat = 0.0
    for_s: NonNegativeFloat | None = None
    instrument: str | None = None
    count: PositiveInt | None = None  # of replies; with neither this nor `for_s`, one
    bank: NonNegativeInt | None = None
    ring: NonNegativeInt | None = None
    other: tuple[NonNegativeInt, NonNegativeInt] | None = None  # a bank and a ring
    channel: NonNegativeInt | None = None
    kelvin: float | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for key in ("instrument", "count", "bank", "ring", "other", "channel", "kelvin"):
            given, needed = getattr(self, key) is not None, key in _NEEDS.get(self.kind, ())
            if given != needed and key not in _TAKES.get(self.kind, ()):
                raise ValueError(f"{key} {'is needed' if needed else 'has no meaning'} for {self.kind}")
        return self


class Simulation(Section):
    noise: bool = True
    faults: tuple[Fault, ...] = ()
    radar: RadarTwinSettings = RadarTwinSettings()
    frequency: FrequencyTwinSettings = FrequencyTwinSettings()
    latencies: Latencies = Latencies()
    waveanalyzer_model: Literal["1500S", "1500B", "WA400A", "WA200A"] = "1500S"
