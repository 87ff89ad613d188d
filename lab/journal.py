"""A run's file, open for writing. Each row is committed as it is given."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..drivers.errors import InputError, LightloopError
from .codec import dumps

FORMAT_VERSION = 2
# A commit writes a whole page, so small ones speed a quick step. A long trace loses far less than its capture takes.
_DRAFTING = "PRAGMA page_size = 1024; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"
_WRITING = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000"
# What each version adds.
_TABLES = [
    [
        "CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE steps (number INTEGER PRIMARY KEY, bench_s REAL, name TEXT, inputs TEXT, value TEXT)",
        'CREATE TABLE requests (number INTEGER PRIMARY KEY, bench_s REAL, action TEXT, "values" TEXT, text TEXT)',
    ],
    [
        "ALTER TABLE steps ADD COLUMN rng TEXT",
        "ALTER TABLE steps ADD COLUMN truth TEXT",
        "CREATE TABLE withdrawn (number INTEGER, bench_s REAL, name TEXT, inputs TEXT, value TEXT, reason TEXT)",
        "CREATE TABLE events (number INTEGER PRIMARY KEY, bench_s REAL, time TEXT, kind TEXT, text TEXT, value TEXT)",
    ],
]


class Journal:
    """With `facts`, a new file is made. It gets its name only when it holds them."""

    def __init__(self, path: Path, facts: dict[str, Any] | None = None) -> None:
        self.path, self._synced = path, time.monotonic()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._alive = FileLock(path.with_suffix(".lock"))  # the system frees it if we are killed
        try:
            self._alive.acquire(timeout=1)  # a reader holds it for a moment
        except Timeout:
            raise InputError(f"run {path.stem} is still running") from None
        try:
            with writing(self.path):
                if facts is not None:
                    self._create(facts)
                self._db = _connect(path, _WRITING)
        except BaseException:
            self._release()
            raise

    def note(self, **facts: Any) -> None:
        """All of them, or none."""
        rows = [(key, dumps(value)) for key, value in facts.items()]
        with self._transaction():
            self._db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)

    def forget(self, key: str) -> None:
        self._write("DELETE FROM facts WHERE key = ?", key)

    def add_step(self, *row: object, rng: str | None, truth: str | None) -> None:
        if rng or truth:
            self._write("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)", *row, rng, truth)
        else:  # sqlite3 is slow to bind None
            self._write("INSERT INTO steps VALUES (?, ?, ?, ?, ?, NULL, NULL)", *row)

    def add_request(self, bench_s: float, action: str, values: object, text: str) -> None:
        self._write("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?)", bench_s, action, dumps(values), text)

    def add_event(self, bench_s: float, kind: str, text: str, value: object = None) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._write("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", bench_s, now, kind, text, dumps(value))

    def step(self, number: int) -> tuple[Any, ...]:
        query = "SELECT bench_s, name, inputs, value, rng FROM steps WHERE number = ?"
        return tuple(self._db.execute(query, (number,)).fetchone())

    def extent(self) -> tuple[int, float]:
        """The number of steps, and the bench time so far."""
        latest = "SELECT max(bench_s) AS s FROM steps UNION SELECT max(bench_s) FROM events UNION SELECT 0"
        count = self._db.execute("SELECT count(*) FROM steps").fetchone()[0]
        return count, self._db.execute(f"SELECT max(s) FROM ({latest})").fetchone()[0]

    def withdraw(self, after: int, reason: str) -> int:
        """Set the later steps aside, and give how many there were."""
        with self._transaction():
            columns = "number, bench_s, name, inputs, value"
            self._db.execute(f"INSERT INTO withdrawn SELECT {columns}, ? FROM steps WHERE number > ?", (reason, after))
            return self._db.execute("DELETE FROM steps WHERE number > ?", (after,)).rowcount

    def close(self) -> None:
        self._db.close()
        self._release()

    def _create(self, facts: dict[str, Any]) -> None:
        with closing(_connect(draft := self.path.with_suffix(".draft"), _DRAFTING)) as self._db:
            self.note(**facts)
            self._db.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL")  # its only sync
        draft.replace(self.path)

    def _release(self) -> None:
        self._alive.release()
        with suppress(OSError):
            Path(self._alive.lock_file).unlink()

    def _write(self, statement: str, *values: object) -> None:
        try:  # `writing` would cost each step a tenth more
            self._db.execute(statement, values)
            if time.monotonic() - self._synced > 1:  # a commit survives a kill; only this survives a power cut
                self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")
                self._synced = time.monotonic()
        except sqlite3.OperationalError as error:
            raise _unwritable(self.path, error) from error

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with writing(self.path), self._db:
            self._db.execute("BEGIN")
            yield


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: Exception) -> LightloopError:
    return LightloopError(f"{path} cannot be written ({error}); is the disk full?")


def _connect(path: Path, settings: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, isolation_level=None)
    try:
        db.executescript(settings)
        if missing := [
            statement for added in _TABLES[db.execute("PRAGMA user_version").fetchone()[0] :] for statement in added
        ]:
            db.executescript(";".join(["BEGIN", *missing, f"PRAGMA user_version = {FORMAT_VERSION}", "COMMIT"]))
    except BaseException:
        db.close()
        raise
    return db
