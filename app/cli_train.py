"""The frequency bench's commands."""

from typing import Annotated

import typer

from .terminal import Options, with_options

commands = typer.Typer()


@commands.command()
@with_options
def train(
    options: Options,
    dataset: Annotated[str, typer.Argument(help="iris")],
    method: Annotated[str, typer.Option(help="paper: the published recipe.")] = "paper",
    iterations: Annotated[int, typer.Option(help="Of the swarm; each takes 192 readings.")] = 25,
    test_rows: Annotated[int | None, typer.Option(help="By default 3,000 on twins and 300 on hardware.")] = None,
) -> None:
    """Train the frequency circuit in situ."""
    from . import jobs

    options.run(jobs.train, dataset, method=method, iterations=iterations, test_rows=test_rows)
