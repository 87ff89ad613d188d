"""A run in progress: one SQLite file, to which each step is committed as it is taken."""

import secrets
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from filelock import FileLock

from ..drivers.clock import Clock
from ..physics.units import Array
from .codec import dumps
from .operator import Request

FORMAT_VERSION = 1
T = TypeVar("T")

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN;
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE steps (number INTEGER PRIMARY KEY, bench_s REAL, name TEXT, inputs TEXT, value TEXT);
CREATE TABLE requests (number INTEGER PRIMARY KEY, bench_s REAL, action TEXT, "values" TEXT, text TEXT);
"""


@dataclass
class Result:
    """What a procedure found: figures for the command line, and arrays with their dimensions' names."""

    summary: dict[str, Any]
    arrays: dict[str, tuple[tuple[str, ...], Array]] = field(default_factory=dict)


class Watcher(Protocol):
    def stage(self, label: str, steps: int) -> None: ...

    def advance(self) -> None: ...

    def pause(self) -> None:
        """The terminal is needed, until the next `stage` or `advance`."""


class Run:
    """A procedure takes its randomness from `rng`, and each measurement through `step`."""

    def __init__(self, folder: Path, facts: dict[str, Any], seed: int, clock: Clock, watcher: Watcher | None) -> None:
        started = datetime.now(UTC)
        self.id = f"{started:%Y%m%d-%H%M%S}-{started.microsecond // 1000:03d}{secrets.token_hex(1)}"
        self.path = folder / f"{self.id}.sqlite"
        self.rng = np.random.default_rng(seed)
        self._clock, self._watcher = clock, watcher
        self._began_s, self._synced = clock.now(), time.monotonic()
        folder.mkdir(parents=True, exist_ok=True)
        self._alive = FileLock(self.path.with_suffix(".lock"))  # the system frees it if we are killed
        self._alive.acquire()
        self._db = sqlite3.connect(self.path, isolation_level=None)
        self._db.executescript(_SCHEMA)
        self.note(**facts, run=self.id, seed=seed, started=started.isoformat(timespec="seconds"), status="running")
        self._db.execute("COMMIT")

    def stage(self, label: str, steps: int) -> None:
        """Announce about how many steps come next."""
        if self._watcher:
            self._watcher.stage(label, steps)

    def advance(self) -> None:
        """Count progress that is not a measurement."""
        if self._watcher:
            self._watcher.advance()

    def step(self, name: str, measure: Callable[[], T], **inputs: Any) -> T:
        """Take one measurement and store it. `measure` sets up whatever it needs on the bench."""
        value = measure()
        row = (self._elapsed_s(), name, dumps(inputs), dumps(value))
        self._db.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?)", row)
        if time.monotonic() - self._synced > 1:  # a commit survives a kill; only this survives a power cut
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")
            self._synced = time.monotonic()
        self.advance()
        return value

    def note(self, **facts: Any) -> None:
        rows = [(key, dumps(value)) for key, value in facts.items()]
        self._db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)

    def note_request(self, request: Request) -> None:
        row = (self._elapsed_s(), request.action, dumps(request.values), request.text)
        self._db.execute("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?)", row)

    def finish(self, result: Result) -> None:
        self.note(summary=result.summary, arrays=result.arrays, bench_seconds=self._elapsed_s(), status="finished")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, Exception):
                with suppress(sqlite3.Error):  # a full disk must not hide the first error
                    self.note(error=str(error), status="failed")
        finally:
            self._db.close()
            self._alive.release()
            with suppress(OSError):
                Path(self._alive.lock_file).unlink()
            if self._watcher:
                self._watcher.pause()

    def _elapsed_s(self) -> float:
        return self._clock.now() - self._began_s
