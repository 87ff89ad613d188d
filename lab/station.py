"""One bench's instruments, connected: real or twins, and made safe at the end."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from .. import drivers
from ..drivers.clock import Clock, WallClock
from ..drivers.errors import InstrumentError, LightloopError
from ..drivers.instrument import Instrument
from ..drivers.links import DirectLink, NetworkHttp, visa_link
from ..physics.units import LIGHT_M_PER_S
from ..sims.ports import StreamTwin
from ..sims.server import HOST
from . import config_instruments as kinds
from .config import LabConfig
from .config_benches import FrequencyConfig
from .control import ServedClock, TwinControl
from .operator import Operator
from .signals import uninterrupted
from .twins import TWIN_SERIAL, KeptTwins

_DRIVERS: dict[str, Callable[..., Instrument]] = {
    "m8195a": drivers.M8195A,
    "m8194a": drivers.M8194A,
    "infiniium": drivers.Infiniium,
    "evs": drivers.Evs,
    "waveshaper": drivers.WaveShaper,
    "waveanalyzer": drivers.WaveAnalyzer,
    "aq6370": drivers.AQ6370,
    "mdl002": drivers.MDL002,
}


class Station:
    """Connects to all that answers, without changing any output. The rest are in `failures`."""

    def __init__(self, config: LabConfig, kind: str, twins: KeptTwins | None, names: Collection[str]) -> None:
        self._config, self._bench, self._twins = config, config.benches[kind], twins
        self.clock: Clock = twins.clock if twins else WallClock()
        self.operator = Operator()
        self.control = TwinControl(twins.bench) if twins else None
        self.instruments: dict[str, Any] = {}
        self.failures: dict[str, LightloopError] = {}
        self.held: set[str] = set()
        for name in names:
            try:
                self.instruments[name] = self._connect(name, config.instruments[name])
            except LightloopError as error:
                self.failures[name] = error
        self._recognise_twins()

    def make_safe(self) -> None:
        """Try every instrument that is not held, whatever the others do."""
        problems = []
        with uninterrupted():
            for name, instrument in self.instruments.items():
                if name not in self.held:
                    try:
                        _twice(instrument.make_safe)
                    except Exception as error:
                        problems.append(str(error))
        if problems:
            raise InstrumentError("outputs may still be live; run `lightloop safe`:\n" + "\n".join(problems))

    def close(self) -> None:
        with uninterrupted():
            for instrument in self.instruments.values():
                instrument.close()
            if self.control:
                self.control.link.close()
            if self._twins:
                self._twins.save()

    def _connect(self, name: str, item: kinds.InstrumentConfig) -> Instrument:
        if isinstance(item, kinds.ManualDelayConfig):
            return drivers.ManualDelay(partial(self._ask_delay, name), travel_ps=item.travel_ps, name=name)
        options = item.model_dump(exclude={"driver", "address", "visa_library"})
        link: object = item.address
        if self._twins:
            twin = self._twins.bench.twins[name]
            link = DirectLink(twin.connect) if isinstance(twin, StreamTwin) else twin
        elif isinstance(item, kinds.AwgConfig | kinds.ScopeConfig | kinds.Aq6370Config):
            link = visa_link(item.address, item.visa_library)
        if isinstance(item, kinds.Aq6370Config):
            options["password"] = item.password.get_secret_value()
        elif isinstance(item, kinds.AwgConfig) and isinstance(self._bench, FrequencyConfig):
            options |= {"max_vpp": self._bench.max_vpp, "references": [self._bench.reference.awg_channel]}
        elif isinstance(item, kinds.AwgConfig):
            options["max_vpp"] = 0.0  # until the operator confirms what it is wired to
        return _DRIVERS[item.driver](link, name=name, clock=self.clock, **options)

    def _ask_delay(self, name: str, delay_ps: float) -> None:
        assert self._config.radar
        bank = [bank.delay_line for bank in self._config.radar.banks].index(name)
        text = f"Set {name} to {delay_ps:.1f} ps ({delay_ps * LIGHT_M_PER_S * 1e-9:.2f} mm of air path)."
        self.operator.ask("delay", text, bank=bank, delay_ps=delay_ps)

    def _recognise_twins(self) -> None:
        """A served twin is reached like hardware, so only its identity gives it away."""
        marks = {
            name: TWIN_SERIAL.fullmatch(instrument.identity.serial)
            for name, instrument in self.instruments.items()
            if not isinstance(instrument, drivers.ManualDelay)
        }
        first, mark = next(((name, mark) for name, mark in marks.items() if mark), ("", None))
        if mark is None:
            return
        for name, other in marks.items():
            if other is None or other[0] != mark[0]:
                self.failures[name] = InstrumentError(f"{first} is a twin, and {name} is not on its simulated bench")
        if mark[2]:
            self.control = TwinControl(NetworkHttp(f"http://{HOST}:{mark[2]}", timeout_s=600))
            self.clock = ServedClock(self.control)
            for instrument in self.instruments.values():
                instrument.clock = self.clock
        if self.control:
            self.operator.default = self.control.operate


def _twice(action: Callable[[], None]) -> None:
    """A link that broke unnoticed fails once, and then reconnects."""
    try:
        action()
    except InstrumentError:
        action()
