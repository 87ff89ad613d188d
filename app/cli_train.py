"""The frequency bench's commands."""

from pathlib import Path
from typing import Annotated

import typer

from .terminal import Options, with_options

_MODEL = "The id of the run that made it, its file, or `last`."

commands = typer.Typer()


@commands.command()
@with_options
def train(
    options: Options,
    dataset: Annotated[str, typer.Argument(help="iris, penguins or a table file.")],
    method: Annotated[
        str, typer.Option(help="pso: a swarm on the readings. model: fit the bench first. paper: the published recipe.")
    ] = "pso",
    iterations: Annotated[int, typer.Option(help="A swarm's budget, in units of 192 readings.")] = 25,
    test_rows: Annotated[int | None, typer.Option(help="By default all on twins, and up to 300 on hardware.")] = None,
    repeats: Annotated[int, typer.Option(help="Train and test this often, and keep the median.")] = 1,
    baselines: Annotated[bool, typer.Option("--baselines", help="Also train a linear and a deep network.")] = False,
    label: Annotated[str | None, typer.Option(help="A table's column of classes, by name or number.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to leave out; may be repeated.")] = None,
    drop_incomplete: Annotated[bool, typer.Option("--drop-incomplete", help="Skip rows with missing cells.")] = False,
    extend: Annotated[bool, typer.Option("--extend", help="Extend a table's training rows by PCA.")] = False,
) -> None:
    """Train the frequency circuit in situ, and store the model."""
    from . import train_jobs

    how = {"method": method, "iterations": iterations, "test_rows": test_rows, "repeats": repeats}
    table = {"label": label, "ignore": ignore or (), "drop_incomplete": drop_incomplete, "extend": extend}
    options.run(train_jobs.train, dataset, baselines=baselines, **how, **table)


@commands.command()
@with_options
def classify(
    options: Options,
    file: Annotated[Path, typer.Argument(help="A table with the model's columns.")],
    model: Annotated[str, typer.Option(help=_MODEL)] = "last",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the predictions as CSV.")] = None,
) -> None:
    """Classify new rows on the frequency circuit, with a stored model."""
    from . import train_jobs

    options.run(train_jobs.classify, file, model=model, out=out)


@commands.command()
@with_options
def realign(options: Options, model: Annotated[str, typer.Argument(help=_MODEL)] = "last") -> None:
    """Correct a stored model for drift or a new lock, with a few readings."""
    from . import train_jobs

    options.run(train_jobs.realign, model)


@commands.command()
@with_options
def retest(
    options: Options,
    model: Annotated[str, typer.Argument(help=_MODEL)] = "last",
    after_hours: Annotated[float, typer.Option(help="Wait this long first.")] = 0.0,
    test_rows: Annotated[int | None, typer.Option(help="By default those of the first test.")] = None,
) -> None:
    """Load a stored model again and repeat its test, to see whether it persists."""
    from . import train_jobs

    options.run(train_jobs.retest, model, after_hours=after_hours, test_rows=test_rows)


@commands.command()
@with_options
def stability(
    options: Options,
    hours: Annotated[float, typer.Option(help="How long to log.")] = 32.0,
    readings: Annotated[int, typer.Option(help="How many, evenly spaced.")] = 385,
) -> None:
    """Log the frequency circuit's modes at one setting."""
    from . import train_jobs

    options.run(train_jobs.stability, hours=hours, readings=readings)
