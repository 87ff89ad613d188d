"""From an entry of lab.yaml to a driver, on a real link, a twin or a recording."""

import runpy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import drivers
from ..drivers.clock import Clock, WallClock
from ..drivers.errors import InputError
from ..drivers.links import DirectHttp, DirectLink, Recorder, Replay
from ..sims.ports import StreamTwin
from . import config_instruments as kinds
from .config import BenchConfig
from .config_benches import FrequencyConfig
from .kept_twins import KeptTwins

DRIVERS: dict[str, Any] = {
    "m8195a": drivers.M8195A,
    "m8194a": drivers.M8194A,
    "infiniium": drivers.Infiniium,
    "evs": drivers.Evs,
    "waveshaper": drivers.WaveShaper,
    "waveanalyzer": drivers.WaveAnalyzer,
    "aq6370": drivers.AQ6370,
    "mdl002": drivers.MDL002,
}


@dataclass(frozen=True)
class Connector:
    """`folder` is lab.yaml's. With `twins` or a `replay`, nothing real is touched."""

    folder: Path
    bench: BenchConfig
    twins: KeptTwins | None = None
    recorder: Recorder | None = None
    replay: Replay | None = None

    def new_clock(self) -> Clock:
        return self.replay.clock if self.replay else self.twins.clock if self.twins else WallClock()

    def connect(self, name: str, item: kinds.LinkedConfig, clock: Clock) -> drivers.Instrument:
        options = item.model_dump(exclude={"driver", "address", "visa_library", "framing"})
        link_options: dict[str, Any] = {}
        if isinstance(item, kinds.AwgConfig | kinds.ScopeConfig | kinds.Aq6370Config):
            link_options["library"] = item.visa_library
        if isinstance(item, kinds.EvsConfig) and item.framing:
            framing = self._load_framing(name, item.framing)
            if not self._runs_our_firmware():
                options["framing"] = link_options["framing"] = framing
        elif isinstance(item, kinds.Aq6370Config):
            options["password"] = item.password.get_secret_value()
        elif isinstance(item, kinds.AwgConfig) and isinstance(self.bench, FrequencyConfig):
            options |= {"max_vpp": self.bench.max_vpp, "references": [self.bench.reference.awg_channel]}
        elif isinstance(item, kinds.AwgConfig):
            options["max_vpp"] = 0.0  # until the operator confirms what it is wired to
        driver = DRIVERS[item.driver]
        if self.replay:
            link = self.replay.link(name)
        elif self.twins:
            twin = self.twins.bench.twins[name]
            link = DirectLink(twin.connect) if isinstance(twin, StreamTwin) else DirectHttp(twin.request)
        else:
            link = driver.link_to(item.address, **link_options)
        instrument: drivers.Instrument = driver(
            self.recorder.watch(link, name) if self.recorder else link, name=name, clock=clock, **options
        )
        return instrument

    def _runs_our_firmware(self) -> bool:
        return bool(self.twins or (self.replay and "radar" in self.replay.facts.get("twins", ())))

    def _load_framing(self, name: str, where: str) -> type[drivers.Framing]:
        file, _, class_name = where.rpartition(":")
        try:
            found = runpy.run_path(str(self.folder / file)).get(class_name)
        except Exception as error:
            raise InputError(f"instruments.{name}.framing: {file} cannot be run: {error!r}") from error
        if not (isinstance(found, type) and issubclass(found, drivers.Framing)):
            raise InputError(f"instruments.{name}.framing: {file} has no subclass of Framing named {class_name}")
        if missing := sorted(found.__abstractmethods__):
            raise InputError(f"instruments.{name}.framing: {class_name} lacks {', '.join(missing)}")
        return found
