"""From an entry of lab.yaml to a driver, on a real link, a twin or a recording."""

import runpy
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import drivers
from ..drivers.clock import Clock, WallClock
from ..drivers.errors import InputError, LightloopError
from ..drivers.links import DirectHttp, DirectLink, Recorder, Replay, visa_link
from ..sims.ports import StreamTwin
from ..sims.servers import TwinServer
from . import config_instruments as kinds
from .config import BenchConfig
from .config_benches import FrequencyConfig
from .kept_twins import KeptTwins
from .own_code import find_driver, has_safe_state, typed_options
from .roles import kind_of, lacking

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
    servers: ExitStack = field(default_factory=ExitStack)  # of twins that adapters reach; for the station to close

    def new_clock(self) -> Clock:
        return self.replay.clock if self.replay else self.twins.clock if self.twins else WallClock()

    def connect(self, name: str, item: kinds.LinkedConfig, clock: Clock, role: str) -> drivers.Instrument:
        if isinstance(item, kinds.OwnConfig):
            return self._connect_own(name, item, clock, kind_of(role))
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
        elif isinstance(item, kinds.AwgConfig):
            options |= self._awg_limits()
        driver = DRIVERS[item.driver]
        link = self._link(name, driver, item.address, link_options)
        instrument: drivers.Instrument = driver(link, name=name, clock=clock, **options)
        return instrument

    def _connect_own(self, name: str, item: kinds.OwnConfig, clock: Clock, kind: str) -> drivers.Instrument:
        driver, key = find_driver(name, item, self.folder), f"instruments.{name}.driver"
        if kind in ("awg", "evs") and not has_safe_state(driver):
            raise InputError(f"{key}: to be the {kind}, {driver.__name__} needs make_safe")
        if kind == "awg" and "max_vpp" not in driver.ADJUSTABLE:
            raise InputError(f"{key}: to be the awg, {driver.__name__} needs max_vpp in ADJUSTABLE")
        options = typed_options(name, driver, item.options | (self._awg_limits() if kind == "awg" else {}))
        try:
            if issubclass(driver, drivers.Adapter):
                options["visa_library"] = "@py" if self.twins else item.visa_library
                link = self._address_for_adapter(name, item)
            else:
                visa = {"library": item.visa_library} if driver.link_to is visa_link else {}
                link = self._link(name, driver, item.address, visa)
            instrument: drivers.Instrument = driver(link, name=name, clock=clock, **options)
        except LightloopError:
            raise
        except Exception as error:  # `safe` and `check` must go on to the others
            raise InputError(f"{key}: {driver.__name__} failed to open: {type(error).__name__}: {error}") from error
        if missing := ["identity"] * (not hasattr(instrument, "identity")) + (
            lacking(instrument, kind) if kind else []
        ):
            instrument.close()
            raise InputError(f"{key}: to be the {kind or 'driver'}, {driver.__name__} needs {', '.join(missing)}")
        return instrument

    def _address_for_adapter(self, name: str, item: kinds.OwnConfig) -> str:
        if self.replay:
            raise InputError(f"{name} cannot be replayed, since an adapter's traffic is not recorded")
        if not self.twins:
            return item.address
        server = TwinServer()
        address = server.start(self.twins.bench.twins[name])
        self.servers.callback(server.stop)
        return address

    def _awg_limits(self) -> dict[str, Any]:
        if isinstance(self.bench, FrequencyConfig):
            return {"max_vpp": self.bench.max_vpp, "references": [self.bench.reference.awg_channel]}
        return {"max_vpp": 0.0}  # until the operator confirms what it is wired to

    def _link(self, name: str, driver: Any, address: str, options: dict[str, Any]) -> Any:
        if self.replay:
            link = self.replay.link(name)
        elif self.twins:
            twin = self.twins.bench.twins[name]
            link = DirectLink(twin.connect) if isinstance(twin, StreamTwin) else DirectHttp(twin.request)
        else:
            link = driver.link_to(address, **options)
        return self.recorder.watch(link, name) if self.recorder else link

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
