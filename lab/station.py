"""One bench's instruments, connected: real or twins, and made safe at the end."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from .. import drivers
from ..drivers.errors import InstrumentError, LightloopError, ReplayMismatch, TakenOver
from ..drivers.links import DirectHttp, NetworkHttp
from ..drivers.signals import uninterrupted
from ..sims.servers import HOST
from .config import LabConfig
from .config_instruments import ManualDelayConfig
from .connecting import Connector
from .control import ServedClock, TwinControl
from .operator import Operator
from .twins import TWIN_SERIAL

_SAFE_WAITS_S = (0, 0, 1, 4, 10)  # a link that broke unnoticed fails once, and an instrument may be rebooting


class Station:
    """Connects to all that answers, without changing any output. The rest are in `failures`."""

    def __init__(self, config: LabConfig, connector: Connector, roles: Mapping[str, str]) -> None:
        self._config, self._twins, self._servers = config, connector.twins, connector.servers
        self.clock = connector.new_clock()
        self.operator = Operator()
        self.control = TwinControl(DirectHttp(self._twins.bench.request)) if self._twins else None
        self.simulated, self.replayed = self._twins is not None, connector.replay is not None
        self.instruments: dict[str, Any] = {}
        self.failures: dict[str, LightloopError] = {}
        self.held: set[str] = set()
        for role, name in roles.items():
            item = config.instruments[name]
            try:
                self.instruments[name] = (
                    drivers.ManualDelay(partial(self._ask_delay, name), travel_ps=item.travel_ps, name=name)
                    if isinstance(item, ManualDelayConfig)
                    else connector.connect(name, item, self.clock, role)
                )
            except LightloopError as error:
                self.failures[name] = error
        if self.replayed:
            self.operator.default = lambda request: None
        self._recognise_twins()

    def make_safe(self) -> None:
        """Try every instrument that is not held, whatever the others do, and then again those that failed."""
        left: dict[str, object] = {name: "" for name in self.instruments if name not in self.held}
        with uninterrupted():
            for wait_s in _SAFE_WAITS_S:
                if left and wait_s:
                    self.clock.sleep(wait_s)
                for name in list(left):
                    try:
                        with suppress(TakenOver, ReplayMismatch):  # then nothing is live, or not for long
                            self.instruments[name].make_safe()
                        del left[name]
                    except Exception as error:
                        left[name] = error if isinstance(error, LightloopError) else f"{name}: {error!r}"
        if left:
            problems = "\n".join(map(str, left.values()))
            raise InstrumentError(f"outputs may still be live; run `lightloop safe`:\n{problems}")

    def restore(self) -> None:
        for instrument in self.instruments.values():
            instrument.restore()

    def keep_twins(self) -> None:
        if self._twins:
            self._twins.save()

    def close(self) -> None:
        with uninterrupted(), ExitStack() as stack:
            parts: list[Any] = [self._twins, self._servers, self.control and self.control.link]
            parts += self.instruments.values()
            for part in filter(None, parts):
                stack.callback(part.close)

    def _ask_delay(self, name: str, delay_ps: float) -> None:
        assert self._config.radar
        bank = [bank.delay_line for bank in self._config.radar.banks].index(name)
        self.operator.ask("delay", self.instruments[name].request(delay_ps), bank=bank, delay_ps=delay_ps)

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
        self.simulated = True
        if mark[2] and not self.replayed:
            self.control = TwinControl(NetworkHttp(f"http://{HOST}:{mark[2]}"))
            self.clock = ServedClock(self.control)
            for instrument in self.instruments.values():
                instrument.clock = self.clock
        if self.control:
            self.operator.default = self.control.operate
