"""The options that commands share, and how they print."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .wording import figures

if TYPE_CHECKING:
    from ..lab import Lab, StoredRun

DEFAULT_LAB = Path("lab.yaml")
LabFile = Annotated[Path, typer.Option("--lab", metavar="FILE", help="The lab's description.")]
Sim = Annotated[bool, typer.Option("--sim", help="Rehearse on twins, whatever the addresses are.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The procedure's randomness.")]
SimSeed = Annotated[int, typer.Option("--sim-seed", min=0, help="Which chip and fibres the twins have.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def open_lab(path: Path, sim: bool = False, sim_seed: int = 0) -> "Lab":
    from ..lab import Lab
    from .progress import ProgressBar

    return Lab(path, sim=sim, sim_seed=sim_seed, watcher=ProgressBar())


def show_run(job: Callable[[], "StoredRun"], as_json: bool) -> None:
    try:
        run = job()
    except KeyboardInterrupt:  # a shutdown that failed would have raised its own error instead
        typer.echo("\nInterrupted. What this run turned on is off; `lightloop runs list` has what it stored.", err=True)
        raise
    show(run.summary, as_json)


def show(result: dict[str, Any], as_json: bool, rows: Iterable[Sequence[str]] | None = None) -> None:
    """Print JSON, or a table: `rows` if given, and otherwise every figure of the result."""
    if as_json:
        print(json.dumps(result), flush=True)
        return
    table = [list(row) for row in (figures(result) if rows is None else rows)]
    widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)][:-1]
    for *labels, last in table:
        start = "".join(cell.ljust(width) for cell, width in zip(labels, widths, strict=True))
        print(start + last.replace("\n", "\n" + " " * len(start)), flush=True)
