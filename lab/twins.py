"""Builds the twins that a lab.yaml describes."""

import hashlib
import re
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from pydantic import PositiveFloat, TypeAdapter, ValidationError

from ..drivers.awg import MARKER_CHANNEL
from ..drivers.errors import InputError
from ..sims.bench import TwinBench
from ..sims.chip import ChipDesign
from ..sims.clocks import TwinClock
from ..sims.frequency_bench import FrequencyPhysics, FrequencyWiring
from ..sims.instruments.aq6370 import AQ6370Twin
from ..sims.instruments.evs import EvsTwin
from ..sims.instruments.infiniium import InfiniiumTwin
from ..sims.instruments.m8194a import M8194ATwin
from ..sims.instruments.m8195a import M8195ATwin
from ..sims.instruments.mdl002 import MDL002Twin
from ..sims.instruments.waveanalyzer import WaveAnalyzerTwin
from ..sims.instruments.waveshaper import WaveShaperTwin
from ..sims.measured_chip import MeasuredChip
from ..sims.noise import Noise
from ..sims.ports import Physics, StreamTwin, Surroundings, WebTwin
from ..sims.radar_bench import RadarPhysics, RadarWiring
from ..sims.settings import DAC_ERRORS
from .chip_copy import read_chip
from .config import LabConfig
from .config_benches import FrequencyConfig, RadarConfig
from .config_instruments import Aq6370Config, EvsConfig, Mdl002Config, OwnConfig, WaveShaperConfig
from .own_code import find_class, find_driver
from .roles import kind_of

# A twin's serial number: which simulated bench it is and, if served, the port of its control address.
TWIN_SERIAL = re.compile(r"(SIM-\d+-[0-9a-f]{6})(?:@(\d+))?")

_SCPI: dict[str, Any] = {"m8195a": M8195ATwin, "m8194a": M8194ATwin, "infiniium": InfiniiumTwin, "aq6370": AQ6370Twin}
_OHMS = TypeAdapter(PositiveFloat)
_ORDER = ("scope", "evs", "delay_line", "filter", "awg", "osa", "")  # in which they are listed and restored


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:6]


def build_twins(
    config: LabConfig, kind: str, seed: int, clock: TwinClock, control_port: int = 0, folder: Path = Path()
) -> TwinBench:
    """`folder` is lab.yaml's."""
    bench, settings = config.benches[kind], config.simulation.model_dump(exclude_defaults=True).get(kind, {})
    made_of, measured = _design(config, bench) if isinstance(bench, RadarConfig) else None, None
    if isinstance(bench, RadarConfig) and (path := config.simulation.radar.copy_of):
        measured, settings["copy_of"] = read_chip(folder / path.expanduser(), bench)
    serial = f"SIM-{seed}-{digest((made_of, settings))}" + (f"@{control_port}" if control_port else "")
    around = Surroundings(clock, Noise(seed, config.simulation.noise), config.simulation.latencies, serial)
    physics: Any = Physics()
    if isinstance(bench, RadarConfig):
        physics = _radar(config, bench, around, measured)
    elif isinstance(bench, FrequencyConfig):
        physics = _frequency(config, bench, around)
    twins: dict[str, StreamTwin | WebTwin] = {}
    for role, name in sorted(config.roles_of(kind).items(), key=lambda pair: _ORDER.index(kind_of(pair[0]))):
        if name not in config.addresses_of(kind):
            continue
        index = int(number[1]) if (number := re.match(r"\w+\[(\d+)\]", role)) else 0
        twins[name] = twin = _twin(config, name, around, _wired_to(physics, kind_of(role), index), folder)
        if kind_of(role) == "delay_line":
            if not hasattr(twin, "position_ps"):
                raise InputError(f"instruments.{name}.twin: that of a delay line needs a method position_ps")
            physics.motors[index] = twin.position_ps
    return TwinBench(around, physics, twins)


def plan_faults(config: LabConfig, bench: TwinBench) -> None:
    for index, fault in enumerate(config.simulation.faults):
        try:
            if bench.faults.concern(fault):
                bench.faults.add(fault)
        except ValueError as error:
            raise InputError(f"simulation.faults[{index}]: {error}") from None


def _wired_to(physics: Any, kind: str, index: int) -> Any:
    """A source gets the function that takes its output, and any other twin the physics."""
    if kind == "filter":
        return partial(physics.apply_profile, index)
    return physics.apply_awg if kind == "awg" else physics.apply_volts if kind == "evs" else physics


def _twin(config: LabConfig, name: str, around: Surroundings, wired_to: Any, folder: Path) -> Any:
    item = config.instruments[name]
    if isinstance(item, OwnConfig):
        return _own_twin(name, item, around, wired_to, folder)
    if isinstance(item, EvsConfig):
        assert config.radar
        outputs = 4 * (max(max(bank.evs_outputs) for bank in config.radar.banks) // 4 + 1)
        settings = config.simulation.radar
        settings = settings.model_copy(update=dict.fromkeys(DAC_ERRORS, 0.0)) if settings.copy_of else settings
        return EvsTwin(around, settings, outputs, item.gain, wired_to)
    if isinstance(item, Mdl002Config):
        return MDL002Twin(around, item.travel_ps)
    if isinstance(item, WaveShaperConfig):
        return WaveShaperTwin(around, item.port, wired_to)
    if item.driver == "waveanalyzer":
        return WaveAnalyzerTwin(around, wired_to, config.simulation.waveanalyzer_model)
    twin = _SCPI[item.driver](around, wired_to)
    if isinstance(item, Aq6370Config):
        twin.doorway.account = (item.user, item.password.get_secret_value())
    return twin


def _own_twin(name: str, item: OwnConfig, around: Surroundings, wired_to: Any, folder: Path) -> StreamTwin | WebTwin:
    key, kind = f"instruments.{name}.twin", item.twin or getattr(find_driver(name, item, folder), "TWIN", None)
    if kind is None:
        raise InputError(f"{key}: is needed to simulate its bench, since {item.driver} has no TWIN")
    if isinstance(kind, str):
        kind = _SCPI.get(kind) or find_class(key, kind, folder)
    if not (isinstance(kind, type) and issubclass(kind, StreamTwin | WebTwin)):
        raise InputError(f"{key}: must be a subclass of OwnTwin, not {getattr(kind, '__name__', kind)}")
    try:
        twin: StreamTwin | WebTwin = cast(Any, kind)(around, wired_to)
    except Exception as error:
        raise InputError(f"{key}: {kind.__name__} failed to start: {type(error).__name__}: {error}") from error
    return twin


def _design(config: LabConfig, radar: RadarConfig) -> ChipDesign:
    evs: Any = config.instruments[radar.evs]
    try:
        ohms = _OHMS.validate_python(evs.options.get("load_ohms")) if isinstance(evs, OwnConfig) else evs.load_ohms
    except ValidationError:
        raise InputError(
            f"instruments.{radar.evs}.options.load_ohms: must be above 0, for the twin's heaters"
        ) from None
    return ChipDesign(len(radar.banks), radar.channels_nm, radar.chip.fsr_nm, ohms, radar.chip.nm_per_mw)


def _radar(config: LabConfig, radar: RadarConfig, around: Surroundings, measured: MeasuredChip | None) -> RadarPhysics:
    wiring = RadarWiring(
        chip=_design(config, radar),
        heater_outputs=np.array([bank.evs_outputs for bank in radar.banks]),
        driven_by={channel: item.awg_channel for channel, item in zip(radar.driven, radar.inputs, strict=True)},
        transmit_channel=radar.pulse.awg_channel,
        sync_channel=MARKER_CHANNEL,
        fixed_delays_ps=tuple(bank.fixed_delay_ps for bank in radar.banks),
        scope_channel=radar.capture.channel,
        scope_trigger=radar.capture.trigger,
        measured=measured,
    )
    return RadarPhysics(wiring, config.simulation.radar, around)


def _frequency(config: LabConfig, bench: FrequencyConfig, around: Surroundings) -> FrequencyPhysics:
    wiring = FrequencyWiring(
        mode_thz=bench.inputs_thz[0],
        spacing_ghz=bench.spacing_ghz,
        reference_ghz=bench.reference.frequency_ghz,
        reference_channel=bench.reference.awg_channel,
        drive_channels=tuple(layer.awg_channel for layer in bench.layers),
    )
    return FrequencyPhysics(wiring, config.simulation.frequency, around)
