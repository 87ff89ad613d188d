"""A lab: its configuration, its benches and its stored runs."""

import copy
import platform
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..drivers.errors import InputError, InstrumentError
from ..drivers.links import Replay
from ..drivers.signals import orderly_termination
from .bench import Bench
from .config import STARTER
from .config_benches import RadarConfig
from .config_file import load_config
from .config_instruments import SIM
from .connecting import Connector
from .differences import first_difference, what_matters
from .frequency_bench import FrequencyBench
from .journal import Journal
from .kept_twins import KeptTwins
from .operator import ACTIONS, Handler, Request
from .radar_bench import RadarBench
from .recordings import scratch_data_dir, start_recording
from .run import Run, Watcher, new_journal
from .runs import Runs, StoredRun
from .schema import write_schema
from .station import Station
from .twins import TWIN_SERIAL


def write_starter(folder: str | Path = ".") -> Path:
    """Write a commented lab.yaml with both benches, simulated, and its schema. An existing one is never replaced."""
    path = Path(folder) / "lab.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(STARTER.read_bytes())
    except FileExistsError:
        raise InputError(f"{path} exists already; move it away, or name another folder") from None
    write_schema(folder)
    return path


@cache
def _versions() -> dict[str, str]:
    packages = ("lightloop", "numpy", "scipy", "torch")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


class Lab:
    """With `sim`, twins stand in for all instruments. `sim_seed` picks their chip and fibres.

    With `record`, all wire traffic goes to the file `recording`. With `replay`, such a file answers instead
    of the instruments, and what is stored goes to a temporary folder.
    """

    def __init__(
        self,
        path: str | Path = "lab.yaml",
        *,
        sim: bool = False,
        sim_seed: int = 0,
        watcher: Watcher | None = None,
        record: bool = False,
        replay: Replay | None = None,
    ) -> None:
        if sim_seed < 0:
            raise InputError(f"the twins' seed must be 0 or more, not {sim_seed}")
        if record and replay:
            raise InputError("a replay cannot be recorded")
        self.path = Path(path)
        self.config = load_config(self.path)
        self.sim, self.sim_seed, self.watcher = sim, sim_seed, watcher
        self.data_dir = self.path.resolve().parent / self.config.data_dir.expanduser()
        self._recorder = (
            start_recording(self.data_dir, [kind for kind in self.config.benches if self.in_process(kind)])
            if record
            else None
        )
        self.recording = self._recorder.path if self._recorder else None
        self._replay = replay
        if replay:
            self.data_dir = scratch_data_dir(self.data_dir, replay)
        self.runs = Runs(self.data_dir / "runs")
        self._resuming: tuple[StoredRun, bool] | None = None
        self._handlers: dict[str, Handler] = {}

    @property
    def radar_config(self) -> RadarConfig:
        if self.config.radar is None:
            raise self._lacks("radar")
        return self.config.radar

    def take_over(self, action: str, handler: Handler) -> None:
        """Have a turntable or a switch carry out one kind of operator request on real benches."""
        if action not in ACTIONS:
            raise InputError(f"the action must be one of {', '.join(ACTIONS)}, not {action}")
        self._handlers[action] = handler

    @contextmanager
    def radar(self) -> Iterator[RadarBench]:
        """Open the radar bench. However the block ends, heaters go to zero and the AWG goes off."""
        with self._open("radar") as station:
            yield RadarBench(station, self.radar_config)

    @contextmanager
    def frequency(self) -> Iterator[FrequencyBench]:
        """Open the frequency bench. However the block ends, all but the laser's reference goes off."""
        with self._open("frequency") as station:
            assert self.config.frequency
            yield FrequencyBench(station, self.config.frequency)

    @contextmanager
    def own(self) -> Iterator[Bench]:
        """Open the instruments that say `bench: own`. However the block ends, each is made safe."""
        with self._open("own") as station:
            yield Bench(station)

    @contextmanager
    def resuming(self, run: str = "last", *, accept_drift: bool = False) -> Iterator[StoredRun]:
        """Within this, `record` continues that run, on the same twins if it was made on twins in its process."""
        stored, before = self.runs.open(run), (self.sim, self.sim_seed)
        if (status := stored.facts["status"]) in ("running", "finished"):
            raise InputError(f"run {stored.id} is {status}, so there is nothing to resume")
        for item in stored.facts["instruments"].values():
            if item["address"] == SIM and (mark := TWIN_SERIAL.fullmatch(item["serial"])):
                self.sim, self.sim_seed = True, int(mark[1].split("-")[1])
        self._resuming = (stored, accept_drift)
        try:
            yield stored
        finally:
            self._resuming, (self.sim, self.sim_seed) = None, before

    @contextmanager
    def rehearsal(self) -> Iterator["Lab"]:
        """This lab on fresh twins with no faults, which stores into a temporary folder."""
        twins = copy.copy(self)
        twins.config, twins.sim = self.config.with_faults(), True
        twins._recorder = twins.recording = twins._replay = twins._resuming = None
        with tempfile.TemporaryDirectory(prefix="lightloop-rehearsal-", ignore_cleanup_errors=True) as folder:
            twins.data_dir, twins.runs = Path(folder), Runs(Path(folder) / "runs")
            yield twins

    @property
    def to_resume(self) -> StoredRun | None:
        return self._resuming[0] if self._resuming else None

    @contextmanager
    def record(self, bench: Bench, procedure: str, seed: int, **inputs: Any) -> Iterator[Run]:
        """Start a run, with all that is needed to know later how it was made."""
        if seed < 0:
            raise InputError(f"the seed must be 0 or more, not {seed}")
        facts = {
            "procedure": procedure,
            "seed": seed,
            "inputs": inputs,
            "simulated": bench.simulated,
            "instruments": bench.identities(),
            "config": self.config.model_dump(mode="json"),
            "software": _versions(),
        } | self.traffic()
        with self._start(bench, facts) as run:

            def observe(request: Request) -> None:
                run.note_request(request)
                if self.watcher and not bench.simulated:
                    self.watcher.pause()

            bench.operator.observer = observe
            try:
                yield run
            finally:
                bench.operator.observer = lambda request: None

    def connect(self, kind: str, roles: Collection[str] | None = None) -> Station:
        """Connect to what answers on one bench. Closing the station leaves its outputs as they are."""
        if kind not in self.config.benches:
            raise self._lacks(kind)
        in_process = self.in_process(kind) and not self._replay
        folder, bench = self.path.parent, self.config.benches[kind]
        twins = KeptTwins(self.config, kind, self.sim_seed, self.data_dir / "twins", folder) if in_process else None
        wanted = {role: name for role, name in self.config.roles_of(kind).items() if roles is None or role in roles}
        return Station(self.config, Connector(folder, bench, twins, self._recorder, self._replay), wanted)

    def traffic(self) -> dict[str, str]:
        """The recording that is being made or replayed, for a result to name."""
        files = {"recording": self.recording, "replay_of": self._replay and self._replay.path}
        return {key: str(path) for key, path in files.items() if path}

    def _start(self, bench: Bench, facts: dict[str, Any]) -> Run:
        (stored, accept_drift), self._resuming = self._resuming or (None, False), None
        if stored:
            then = what_matters(stored.facts, stored.inputs, bench.KIND)
            if difference := first_difference(then, what_matters(facts, facts["inputs"], bench.KIND)):
                raise InputError(f"run {stored.id} cannot be resumed: {difference}")
        journal = Journal(stored.path) if stored else new_journal(self.runs.folder, facts)
        try:
            run = Run(journal, bench, facts["seed"], self.watcher, self.config)
            if stored:
                run.resume(stored.facts.get("drift_accepted_at", []), accept_drift)
                run.event("resumed with", "", {key: facts[key] for key in ("config", "instruments", "software")})
        except BaseException:
            journal.close()
            raise
        return run

    def in_process(self, kind: str) -> bool:
        """Whether twins in this process stand in for that bench."""
        return self.sim or SIM in self.config.addresses_of(kind).values()

    def _lacks(self, kind: str) -> InputError:
        missing = "instrument with `bench: own`" if kind == "own" else f"`{kind}` section"
        return InputError(f"this needs the {kind} bench, and {self.path} has no {missing}")

    @contextmanager
    def _open(self, kind: str) -> Iterator[Station]:
        with orderly_termination(), closing(self.connect(kind)) as station:
            if station.failures:
                raise InstrumentError("\n".join(map(str, station.failures.values())))
            if not (station.simulated or station.replayed):  # a rehearsal must not turn a real turntable
                for action, handler in self._handlers.items():
                    station.operator.take_over(action, handler)
            try:
                yield station
                for name in station.held:
                    station.instruments[name].hold()
            except BaseException:
                station.held.clear()
                raise
            finally:
                station.make_safe()
