"""Builds the twins that a lab.yaml describes."""

import hashlib
import re
from functools import partial

import numpy as np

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
from ..sims.noise import Noise
from ..sims.ports import StreamTwin, Surroundings, WebTwin
from ..sims.radar_bench import RadarPhysics, RadarWiring
from .config import LabConfig
from .config_benches import FrequencyConfig, RadarConfig
from .config_instruments import Aq6370Config, EvsConfig, Mdl002Config, WaveShaperConfig

# A twin's serial number: which simulated bench it is and, if served, the port of its control address.
TWIN_SERIAL = re.compile(r"(SIM-\d+-[0-9a-f]{6})(?:@(\d+))?")

_Twins = dict[str, StreamTwin | WebTwin]


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:6]


def build_twins(config: LabConfig, kind: str, seed: int, clock: TwinClock, control_port: int = 0) -> TwinBench:
    bench = config.benches[kind]
    made_of = _design(config, bench) if isinstance(bench, RadarConfig) else None
    serial = f"SIM-{seed}-{digest((made_of, getattr(config.simulation, kind).model_dump(exclude_defaults=True)))}"
    serial += f"@{control_port}" if control_port else ""
    around = Surroundings(clock, Noise(seed, config.simulation.noise), config.simulation.latencies, serial)
    physics, twins = (
        _radar(config, bench, around) if isinstance(bench, RadarConfig) else _frequency(config, bench, around)
    )
    awg = M8195ATwin if config.instruments[bench.awg].driver == "m8195a" else M8194ATwin
    twins[bench.awg] = awg(around, physics.apply_awg)
    if isinstance(osa := config.instruments[bench.osa], Aq6370Config):
        twins[bench.osa] = twin = AQ6370Twin(around, physics)
        twin.doorway.account = (osa.user, osa.password.get_secret_value())
    else:
        twins[bench.osa] = WaveAnalyzerTwin(around, physics, config.simulation.waveanalyzer_model)
    return TwinBench(around, physics, twins)


def plan_faults(config: LabConfig, bench: TwinBench) -> None:
    for index, fault in enumerate(config.simulation.faults):
        try:
            if bench.faults.concern(fault):
                bench.faults.add(fault)
        except ValueError as error:
            raise InputError(f"simulation.faults[{index}]: {error}") from None


def _evs(config: LabConfig, radar: RadarConfig) -> EvsConfig:
    evs = config.instruments[radar.evs]
    assert isinstance(evs, EvsConfig)
    return evs


def _design(config: LabConfig, radar: RadarConfig) -> ChipDesign:
    ohms = _evs(config, radar).load_ohms
    return ChipDesign(len(radar.banks), radar.channels_nm, radar.chip.fsr_nm, ohms, radar.chip.nm_per_mw)


def _radar(config: LabConfig, radar: RadarConfig, around: Surroundings) -> tuple[RadarPhysics, _Twins]:
    wiring = RadarWiring(
        chip=_design(config, radar),
        heater_outputs=np.array([bank.evs_outputs for bank in radar.banks]),
        driven_by={channel: item.awg_channel for channel, item in zip(radar.driven, radar.inputs, strict=True)},
        transmit_channel=radar.pulse.awg_channel,
        sync_channel=MARKER_CHANNEL,
        fixed_delays_ps=tuple(bank.fixed_delay_ps for bank in radar.banks),
        scope_channel=radar.capture.channel,
        scope_trigger=radar.capture.trigger,
    )
    settings = config.simulation.radar
    physics = RadarPhysics(wiring, settings, around)
    outputs = 4 * (int(wiring.heater_outputs.max()) // 4 + 1)
    twins: _Twins = {
        radar.scope: InfiniiumTwin(around, physics),
        radar.evs: EvsTwin(around, settings, outputs, _evs(config, radar).gain, physics.apply_volts),
    }
    for index, bank in enumerate(radar.banks):
        if isinstance(line := config.instruments[bank.delay_line], Mdl002Config):
            twins[bank.delay_line] = motor = MDL002Twin(around, line.travel_ps)
            physics.motors[index] = motor.position_ps
    return physics, twins


def _frequency(config: LabConfig, bench: FrequencyConfig, around: Surroundings) -> tuple[FrequencyPhysics, _Twins]:
    wiring = FrequencyWiring(
        mode_thz=bench.inputs_thz[0],
        spacing_ghz=bench.spacing_ghz,
        reference_ghz=bench.reference.frequency_ghz,
        reference_channel=bench.reference.awg_channel,
        drive_channels=tuple(layer.awg_channel for layer in bench.layers),
    )
    physics = FrequencyPhysics(wiring, config.simulation.frequency, around)
    twins: _Twins = {}
    for index, layer in enumerate(bench.layers):
        shaper = config.instruments[layer.filter]
        assert isinstance(shaper, WaveShaperConfig)
        twins[layer.filter] = WaveShaperTwin(around, shaper.port, partial(physics.apply_profile, index))
    return physics, twins
