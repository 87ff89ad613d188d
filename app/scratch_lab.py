"""A lab for one test: it stores into a folder of its own, and leaves nothing on."""

import shutil
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..drivers.errors import InputError
from ..lab import Lab
from ..lab.config import STARTER
from ..lab.config_file import load_config
from ..lab.config_instruments import SIM
from ..lab.runs import Runs
from ..lab.station import Station
from ..lab.twins import build_twins
from ..sims.clocks import VirtualClock
from ..sims.settings import Fault


def require_hardware(path: Path | None) -> None:
    """Tests that were meant for hardware must not pass on twins unnoticed."""
    if path is None:
        raise InputError("there is no lab.yaml in the root folder; name one with --lightloop-lab")
    config = load_config(path)
    if all(SIM in config.addresses_of(kind).values() for kind in config.benches):
        raise InputError(f"every address in {path} is sim")


class ScratchLab(Lab):
    """With no `path`, it is the built-in lab. Without `hardware`, twins stand in whatever the addresses are."""

    def __init__(self, path: Path | None, folder: Path, *, hardware: bool = False, sim_seed: int = 0) -> None:
        path = path or Path(shutil.copy(STARTER, folder / "lab.yaml"))
        super().__init__(path, sim=not hardware, sim_seed=sim_seed)
        self.own_data_dir, self.data_dir = self.data_dir, folder / "lightloop-data"
        self.runs = Runs(self.data_dir / "runs")
        self.on_twins: Callable[[str], None] = lambda kind: None
        self._held: list[tuple[str, set[str]]] = []

    def is_real(self, kind: str) -> bool:
        return kind in self.config.benches and not self.in_process(kind)

    def borrow(self, data_dir: Path, *parts: str) -> None:
        """Start with a copy of these parts of another data folder."""
        for part in parts:
            if (data_dir / part).is_dir():
                shutil.copytree(data_dir / part, self.data_dir / part)

    def plan_fault(self, kind: str, **keys: Any) -> None:
        """As one more entry of `simulation.faults`."""
        try:
            fault = Fault.model_validate({"kind": kind, **keys})
        except ValidationError as failure:
            error = failure.errors()[0]
            reason = ": ".join([*map(str, error["loc"]), error["msg"].removeprefix("Value error, ")])
            raise InputError(f"the fault {kind}: {reason}") from None
        benches = (build_twins(self.config, k, 0, VirtualClock(), folder=self.path.parent) for k in self.config.benches)
        if not any(bench.faults.concern(fault) for bench in benches):  # the test would pass without meeting it
            raise InputError(
                f"no bench of {self.path} can have {kind}" + f" on {fault.instrument}" * bool(fault.instrument)
            )
        self.config = self.config.with_faults(*self.config.simulation.faults, fault)

    def forget_faults(self) -> None:
        self.config = self.config.with_faults()

    def connect(self, kind: str, roles: Collection[str] | None = None) -> Station:
        if kind in self.config.benches and not (self.is_real(kind) or self.sim):  # a rehearsal is meant to be one
            self.on_twins(kind)
        station = super().connect(kind, roles)
        if self.is_real(kind):
            self._held.append((kind, station.held))
        return station

    def close(self) -> None:
        """Real heaters that a test has held must not stay on after it."""
        for kind in {kind for kind, held in self._held if held}:
            with closing(super().connect(kind, ["evs"])) as station:
                for failure in station.failures.values():
                    raise failure
                station.make_safe()
