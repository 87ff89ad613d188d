"""Stored runs, which can be read while they are being written."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from filelock import FileLock, Timeout

from ..drivers.errors import InputError
from ..physics.units import Array
from .codec import loads
from .datasets import Variables, in_order, labelled, on_grid
from .journal import FORMAT_VERSION
from .operator import Request

if TYPE_CHECKING:
    import xarray

_DECODED_AT_ONCE = 10_000  # characters


class Step(NamedTuple):
    bench_s: float
    name: str
    inputs: dict[str, Any]
    value: Any


class Event(NamedTuple):
    bench_s: float
    time: str
    kind: str
    text: str
    value: Any


def _decoded(rows: list[Any]) -> Iterator[Step]:
    bench_s, names, *texts = zip(*rows, strict=True) if rows else [()] * 4
    return map(Step._make, zip(bench_s, names, *(loads(f"[{','.join(each)}]") for each in texts), strict=True))


class StoredRun:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.stem
        alive = self._is_alive()  # first, or a run that ends in between would read as interrupted
        with self._connected() as db:
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}, which needs a newer lightloop")
            rows = db.execute("SELECT key, value FROM facts WHERE key NOT IN ('arrays', 'inputs')")
            self.facts: dict[str, Any] = {key: loads(value) for key, value in rows}
            if "bench_seconds" not in self.facts:
                latest = db.execute("SELECT bench_s FROM steps ORDER BY number DESC LIMIT 1")
                self.facts["bench_seconds"] = next(latest, [0])[0]
        self._version = version
        if self.facts["status"] == "running" and not alive:
            self.facts["status"] = "interrupted"
        self.progress: dict[str, Any] | None = self.facts.pop("progress", None)  # as last noted while it ran

    def __repr__(self) -> str:
        facts, steps = self.facts, f"{self.step_count():,} steps"
        state = [facts["procedure"], facts["status"], steps, "simulated" if facts["simulated"] else "real"]
        return f"<StoredRun {self.id}: {', '.join(state)}, {facts['bench_seconds']:,.1f} s of bench time>"

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        keys = ("run", "simulated", "bench_seconds", "recording", "replay_of")
        return {key: self.facts[key] for key in keys if key in self.facts} | dict(self.facts.get("summary", {}))

    @property
    def inputs(self) -> dict[str, Any]:
        """The procedure's arguments, with the contents of any files."""
        return self._fact("inputs")

    @property
    def variables(self) -> Variables:
        """The result's arrays, each after its dimensions' names."""
        return self._fact("arrays")

    @cached_property
    def arrays(self) -> dict[str, Array]:
        return {name: array for name, (_, array) in self.variables.items()}

    def dataset(self) -> "xarray.Dataset":
        """A sweep's grid, or the result's arrays, or for a run with neither its `readings`.

        An array that is named after a dimension is its coordinate.
        """
        if "swept" in self.facts:
            return self._marked(on_grid(self.inputs["settings"], self._steps("'null'", None)))
        return self._marked(labelled(arrays)) if (arrays := self.variables) else self.readings()

    def readings(self, name: str | None = None) -> "xarray.Dataset":
        """All steps, or those of one name, in the order taken. Their inputs are coordinates."""
        return self._marked(in_order(self.steps(name)))

    def steps(self, name: str | None = None) -> Iterator[Step]:
        return self._steps("inputs", name)

    def steps_at(self, numbers: Sequence[int]) -> Iterator[tuple[int, Step]]:
        """Some hundreds of steps by their numbers, which start at 1. No other is read."""
        query = (
            f"SELECT number, bench_s, name, inputs, value FROM steps WHERE number IN ({','.join('?' * len(numbers))})"
        )
        for number, time_s, name, inputs, value in self._rows(query, *numbers):
            yield number, Step(time_s, name, loads(inputs), loads(value))

    def withdrawn(self) -> list[Step]:
        """Readings that a later check put in doubt. No result rests on them."""
        rows = self._since_version_2("SELECT bench_s, name, inputs, value FROM withdrawn ORDER BY rowid")
        return list(_decoded(list(rows)))

    def events(self) -> list[Event]:
        """Retries, stops, resumes and their checks."""
        rows = self._since_version_2("SELECT bench_s, time, kind, text, value FROM events ORDER BY number")
        return [Event(time_s, time, kind, text, loads(value)) for time_s, time, kind, text, value in rows]

    def history(self) -> list[Event]:
        """The events that are meant to be read, without those that only hold values."""
        return [event for event in self.events() if event.kind not in ("drift reading", "resumed with")]

    def truths(self, name: str) -> list[Any]:
        """What the twins' hidden state was at each step of this name, if that was kept."""
        rows = self._since_version_2("SELECT truth FROM steps WHERE name = ? ORDER BY number", name)
        return [loads(truth or "null") for (truth,) in rows]

    def step_count(self) -> int:
        return int(next(self._rows("SELECT coalesce(max(number), 0) FROM steps"))[0])  # counting would read all

    def requests(self) -> list[Request]:
        rows = self._rows('SELECT action, "values", text FROM requests ORDER BY number')
        return [Request(action, loads(values), text) for action, values, text in rows]

    def _steps(self, inputs: str, name: str | None) -> Iterator[Step]:
        """Small steps are decoded many at a time, which is several times quicker."""
        query = f"SELECT bench_s, name, {inputs}, value FROM steps WHERE ?1 IS NULL OR name = ?1 ORDER BY number"
        rows, size = [], 0
        for row in self._rows(query, name):
            rows.append(row)
            if (size := size + len(row[2]) + len(row[3])) > _DECODED_AT_ONCE:
                yield from _decoded(rows)
                rows, size = [], 0
        yield from _decoded(rows)

    def _marked(self, data: "xarray.Dataset") -> "xarray.Dataset":
        about = {key: self.facts[key] for key in ("procedure", "status")}
        return data.assign_attrs({"run": self.id, "simulated": int(self.facts["simulated"])} | about)

    def _since_version_2(self, query: str, *values: object) -> Iterable[Any]:
        return self._rows(query, *values) if self._version >= 2 else ()

    def _fact(self, key: str) -> dict[str, Any]:
        return next((loads(row[0]) for row in self._rows("SELECT value FROM facts WHERE key = ?", key)), {})

    def _rows(self, query: str, *values: object) -> Iterator[Any]:
        with self._connected() as db:
            yield from db.execute(query, values)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():  # SQLite would make it
            raise InputError(f"{self.path} does not exist")
        try:
            with closing(sqlite3.connect(self.path)) as db:
                yield db
        except sqlite3.Error as error:
            raise InputError(f"{self.path} cannot be read as a run: {error}") from error

    def _is_alive(self) -> bool:
        if not (lock := self.path.with_suffix(".lock")).exists():
            return False
        try:
            with FileLock(lock, timeout=0):
                return False
        except Timeout:
            return True


class Runs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def ids(self) -> list[str]:
        """Oldest first."""
        return sorted(path.stem for path in self.folder.glob("*.sqlite"))

    def newest_of(self, *procedures: str) -> Iterator[StoredRun]:
        """Newest first."""
        for name in reversed(self.ids()):
            with suppress(InputError):  # one damaged file must not hide the others
                if (run := StoredRun(self.folder / f"{name}.sqlite")).facts["procedure"] in procedures:
                    yield run

    def open(self, run: str = "last") -> StoredRun:
        ids = self.ids()
        if run == "last" and ids:
            run = ids[-1]
        if run not in ids:
            raise InputError(f"there is no run {run} in {self.folder}; `lightloop runs list` shows what there is")
        return StoredRun(self.folder / f"{run}.sqlite")
