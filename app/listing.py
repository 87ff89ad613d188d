"""The stored runs, a line each."""

import sys
from typing import Any

from ..drivers.errors import InputError
from ..lab import Lab, StoredRun


def in_brief(run: StoredRun) -> dict[str, Any]:
    return {key: run.facts[key] for key in ("run", "procedure", "status", "simulated", "bench_seconds")}


def list_runs(lab: Lab) -> list[dict[str, Any]]:
    """Each run's id, procedure, status, whether it was simulated, and its bench time. Oldest first."""
    found = []
    for name in lab.runs.ids():
        try:
            found.append(in_brief(StoredRun(lab.runs.folder / f"{name}.sqlite")))
        except InputError as error:  # one damaged file must not hide the others
            print(error, file=sys.stderr)
    return found
