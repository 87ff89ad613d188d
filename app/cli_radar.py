"""The `radar` commands."""

from typing import Annotated

import typer

from .terminal import Options, with_options

radar = typer.Typer(help="The radar recognition task.", no_args_is_help=True)


@radar.command("run")
@with_options
def run_radar(
    options: Options,
    scenes: Annotated[int, typer.Option(help="Scenes of each target.")] = 80,
) -> None:
    """Pretrain, acquire the scenes on the bench, retrain the classifier and validate it."""
    from . import jobs

    options.run(jobs.run_radar, scenes=scenes)
