"""Twins in this process, which keep their state through the end of a command or a kill, as a real bench would."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..drivers.claims import Claim
from ..drivers.errors import InputError, LightloopError
from ..sims.clocks import VirtualClock
from ..sims.ports import Twin
from .codec import dumps, loads
from .config import LabConfig
from .journal import writing
from .twins import build_twins, digest, plan_faults

FORMAT_VERSION = 2
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE IF NOT EXISTS state (part TEXT PRIMARY KEY, value TEXT NOT NULL);
"""


class KeptTwins:
    clock: VirtualClock
    _parts: dict[str, Twin]
    _revisions: dict[str, int | None]

    def __init__(self, config: LabConfig, kind: str, seed: int, folder: Path, lab_folder: Path = Path()) -> None:
        """`folder` is where they are kept, and `lab_folder` is lab.yaml's."""
        drivers = [(name, item.driver) for name, item in config.instruments_of(kind).items()]
        heaters = config.radar.banks if config.radar and kind == "radar" else None
        self._path = path = folder / f"{kind}-{seed}-{digest((drivers, heaters))}.sqlite"
        self._claim = Claim(str(path.resolve()), f"the simulated {kind} bench in {folder}")
        self._claim.keep()
        try:
            with writing(path):
                self._open(path, config, kind, seed, lab_folder)
        except BaseException:
            self._claim.release()
            raise

    def save(self, closing: bool = False) -> None:
        """Write what has changed."""
        self._claim.keep()
        texts = {"clock": dumps({"time_s": self.clock.now(), "open_at": None if closing else time.time()})}
        for name, part in self._parts.items():
            if part.revision is None or part.revision != self._revisions.get(name):
                texts[name] = dumps(part.state())
        with writing(self._path), self._db:
            changed = [row for row in texts.items() if row[1] != self._texts.get(row[0])]
            self._db.executemany("INSERT OR REPLACE INTO state VALUES (?, ?)", changed)
        self._texts |= texts
        self._revisions = {name: part.revision for name, part in self._parts.items()}

    def close(self) -> None:
        try:
            with suppress(LightloopError):  # a full disk, or `lightloop safe`, has stopped the run and said so
                self.save(closing=True)
        finally:
            self._db.close()
            self._claim.release()

    def _open(self, path: Path, config: LabConfig, kind: str, seed: int, lab_folder: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(path, check_same_thread=False)
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, which needs a newer lightloop")
        self._db.executescript(_SCHEMA)
        self._texts: dict[str, str] = dict(self._db.execute("SELECT part, value FROM state"))
        self._revisions = {}
        state = {part: loads(text) for part, text in self._texts.items()} or _version_1(path.with_suffix(".json"))
        clock = state.get("clock", {"time_s": 0.0, "open_at": None})
        # Their time stands still between commands, but a bench whose program was killed has been left running.
        unattended_s = max(time.time() - clock["open_at"], 0.0) if clock["open_at"] else 0.0
        self.clock = VirtualClock(clock["time_s"] + unattended_s)
        self.bench = build_twins(config, kind, seed, self.clock, folder=lab_folder)
        self._parts = self.bench.parts()
        for name, part in self._parts.items():
            if name in state:
                part.restore(state[name])
        self.bench.tick(unattended_s)
        self.clock.every(self.bench.TICK_S, self.bench.tick)
        plan_faults(config, self.bench)


def _version_1(path: Path) -> dict[str, Any]:
    """One JSON file, in which an AWG had one segment on each channel and a WaveShaper all its rows."""
    if not path.exists():
        return {}
    old = loads(path.read_text(encoding="utf-8"))
    for twin in old["twins"].values():
        if "memory" in twin:
            twin["segments"] = [(int(channel), 1, {"rows": rows}) for channel, rows in twin["memory"].items()]
        elif "rows" in twin:
            twin["routed"] = slice(None)
    twins = {f"twin {name}": twin for name, twin in old["twins"].items()}
    return {"clock": {"time_s": old["time_s"], "open_at": None}, "physics": old["physics"]} | twins
