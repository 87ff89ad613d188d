"""The command line, the functions behind it, and reports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..lab import Lab as Lab
    from .exports import export_run as export_run
    from .listing import list_runs as list_runs
    from .own import run_procedure as run_procedure
    from .own import sweep as sweep
    from .report import report_run as report_run
    from .watch import Watch as Watch

# Each is imported when it is first asked for, so that `--help` stays quick.
_HOMES = {
    "Lab": "..lab",
    "Watch": ".watch",
    "export_run": ".exports",
    "list_runs": ".listing",
    "report_run": ".report",
    "run_procedure": ".own",
    "sweep": ".own",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
