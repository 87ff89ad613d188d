"""lab.yaml as a whole: its sections, and the checks that span them."""

from pathlib import Path
from typing import Any, Self

from pydantic import NonNegativeFloat, PositiveFloat, field_validator, model_validator

from ..sims.settings import Fault, Section, Simulation
from .config_benches import FrequencyConfig, OwnBenchConfig, RadarConfig
from .config_instruments import BUILT_IN, SIM, InstrumentConfig, ManualDelayConfig, Mdl002Config, OwnConfig

VERSION = 1
_TRIM_PS = 60
STARTER = Path(__file__).with_name("starter.yaml")
OpticalConfig = RadarConfig | FrequencyConfig
BenchConfig = OpticalConfig | OwnBenchConfig


class LabConfig(Section):
    version: int
    data_dir: Path = Path("lightloop-data")
    retry_for_s: NonNegativeFloat = 120.0
    check_tolerance: PositiveFloat = 1.0
    instruments: dict[str, InstrumentConfig]
    radar: RadarConfig | None = None
    frequency: FrequencyConfig | None = None
    simulation: Simulation = Simulation()

    @property
    def benches(self) -> dict[str, BenchConfig]:
        own = OwnBenchConfig() if self._extras_of("own") else None
        every = {"radar": self.radar, "frequency": self.frequency, "own": own}
        return {kind: bench for kind, bench in every.items() if bench is not None}

    def roles_of(self, kind: str) -> dict[str, str]:
        """The instrument in each role of a bench. The role of an extra one is `instruments.<its name>`."""
        roles = {role: name for role, (name, _) in self.benches[kind].roles().items()}
        return roles | {f"instruments.{name}": name for name in self._extras_of(kind)}

    def instruments_of(self, kind: str) -> dict[str, InstrumentConfig]:
        return {name: self.instruments[name] for name in self.roles_of(kind).values()}

    def addresses_of(self, kind: str) -> dict[str, str]:
        items = self.instruments_of(kind).items()
        return {name: item.address for name, item in items if not isinstance(item, ManualDelayConfig)}

    def with_faults(self, *faults: Fault) -> Self:
        """In place of those of `simulation.faults`."""
        return self.model_copy(update={"simulation": self.simulation.model_copy(update={"faults": faults})})

    def _extras_of(self, kind: str) -> list[str]:
        return [name for name, item in self.instruments.items() if isinstance(item, OwnConfig) and item.bench == kind]

    @field_validator("instruments", mode="before")
    @classmethod
    def _in_any_case(cls, instruments: Any) -> Any:
        for item in instruments.values() if isinstance(instruments, dict) else ():
            if isinstance(item, dict) and str(item.get("driver")).lower() in BUILT_IN:
                item["driver"] = item["driver"].lower()
        return instruments

    @field_validator("version")
    @classmethod
    def _known(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"must be {VERSION}; a higher one needs a newer lightloop")
        return version

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.benches:
            raise ValueError("there must be a bench: a radar or frequency section, or an instrument with `bench: own`")
        self._check_roles()
        for kind in self.benches:
            simulated = [name for name, address in self.addresses_of(kind).items() if address == SIM]
            if 0 < len(simulated) < len(self.addresses_of(kind)):
                raise ValueError(
                    f"instruments.{simulated[0]}.address: a bench must be all real or all sim, since a twin cannot "
                    f"see real light; on the {kind} bench, these are still sim: {', '.join(simulated)}"
                )
        linked = [name for kind in self.benches for name in self.addresses_of(kind)]
        for index, fault in enumerate(self.simulation.faults):
            if fault.instrument not in (None, *linked):
                raise ValueError(f"simulation.faults[{index}].instrument: must be one of {', '.join(linked)}")
        if self.radar:
            self._check_travel(self.radar)
        return self

    def _check_roles(self) -> None:
        taken: dict[str, str] = {}
        for kind, bench in self.benches.items():
            for role, (name, drivers) in bench.roles().items():
                fitting = [other for other, item in self.instruments.items() if item.driver in drivers]
                if name not in fitting and not isinstance(self.instruments.get(name), OwnConfig):
                    raise ValueError(
                        f"{kind}.{role}: must name an instrument with driver {' or '.join(drivers)} "
                        f"({', '.join(fitting) or 'there is none'}), not {name}"
                    )
                if name in taken:
                    raise ValueError(f"{kind}.{role}: must have its own instrument, but {name} is {taken[name]}")
                taken[name] = f"{kind}.{role}"
        for name, item in self.instruments.items():
            if isinstance(item, OwnConfig) and item.bench:
                if name in taken:
                    raise ValueError(f"instruments.{name}.bench: is for an instrument with no role, not {taken[name]}")
                if item.bench not in self.benches:
                    raise ValueError(f"instruments.{name}.bench: there is no `{item.bench}` section")
            elif name not in taken:
                extra = ", name its `bench`" * isinstance(item, OwnConfig)
                raise ValueError(f"instruments.{name}: must have a role on a bench{extra}, or be removed")
        owners: dict[str, str] = {}
        for kind in self.benches:
            for name, address in self.addresses_of(kind).items():
                if address != SIM and owners.setdefault(key := address.lower().rstrip("/"), name) != name:
                    raise ValueError(f"instruments.{name}.address: must differ from {owners[key]}'s")

    def _check_travel(self, radar: RadarConfig) -> None:
        for index, layer in enumerate(radar.layers):
            for bank, offset_ps in zip(radar.banks, radar.line_offsets_ps(layer), strict=True):
                line = self.instruments[bank.delay_line]
                if isinstance(line, Mdl002Config | ManualDelayConfig) and offset_ps + _TRIM_PS > line.travel_ps:
                    raise ValueError(
                        f"radar.layers[{index}].tap_spacing_ps: needs {offset_ps:g} ps from {bank.delay_line}, "
                        f"and {_TRIM_PS} ps more for trimming, which must be within its travel_ps, {line.travel_ps:g}"
                    )
