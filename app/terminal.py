"""The options that commands share, and how they print."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .wording import figures, to_json

if TYPE_CHECKING:
    from ..lab import Lab

DEFAULT_LAB = Path("lab.yaml")
LabFile = Annotated[Path, typer.Option("--lab", metavar="FILE", help="The lab's description.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The procedure's randomness.")]
SimSeed = Annotated[int, typer.Option("--sim-seed", min=0, help="Which chip and fibres the twins have.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


@dataclass
class Options:
    """What every command that opens a bench takes."""

    lab: LabFile = DEFAULT_LAB
    sim: Annotated[bool, typer.Option("--sim", help="Rehearse on twins, whatever the addresses are.")] = False
    seed: Seed = 0
    sim_seed: SimSeed = 0
    record: Annotated[bool, typer.Option("--record", help="Save the wire traffic, under recordings/.")] = False
    replay: Annotated[
        Path | None, typer.Option("--replay", metavar="FILE", help="Answer from a recording, not the instruments.")
    ] = None
    as_json: Json = False

    @contextmanager
    def opened(self) -> Iterator["Lab"]:
        from ..drivers.links import Replay

        with Replay(self.replay) if self.replay else nullcontext() as replay:
            lab = open_lab(self.lab, sim=self.sim, sim_seed=self.sim_seed, record=self.record, replay=replay)
            if lab.recording:  # said first, since it is most wanted when the command fails
                typer.echo(f"Recording to {lab.recording}", err=True)
            yield lab

    def run(self, job: Callable[..., Any], *arguments: Any, **settings: Any) -> None:
        """Show the `summary` of what the job returns."""
        try:
            with self.opened() as lab:
                summary = job(lab, *arguments, **settings, seed=self.seed).summary
        except KeyboardInterrupt:  # a shutdown that failed would have raised its own error instead
            typer.echo("\nInterrupted. What this run turned on is off; `lightloop resume` continues it.", err=True)
            raise
        show(summary, self.as_json)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of `Options` in place of the command's first parameter."""
    shared = signature(Options).parameters

    def spread(**given: Any) -> None:
        command(Options(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*list(signature(command).parameters.values())[1:], *shared.values()]
    spread.__name__, spread.__doc__ = command.__name__, command.__doc__
    spread.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread


def open_lab(path: Path, **options: Any) -> "Lab":
    from ..lab import Lab
    from .progress import ProgressBar

    return Lab(path, watcher=ProgressBar(), **options)


def show(result: dict[str, Any], as_json: bool, rows: Iterable[Sequence[str]] | None = None) -> None:
    """Print JSON, or a table: `rows` if given, and otherwise every figure of the result."""
    if as_json:
        print(to_json(result), flush=True)
        return
    table = [list(row) for row in (figures(result) if rows is None else rows)]
    widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)][:-1]
    for *labels, last in table:
        start = "".join(cell.ljust(width) for cell, width in zip(labels, widths, strict=True))
        print(start + last.replace("\n", "\n" + " " * len(start)), flush=True)
