"""The `lightloop` command."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from . import cli_fit, cli_procedures, cli_runs
from .terminal import Json, Options, Seed, SimSeed, show, with_options
from .wording import on_hardware, verdict

cli = typer.Typer(
    help="Instrument control and hardware-in-the-loop for photonic neural network labs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
twins = typer.Typer(help="The simulated benches.", no_args_is_help=True)


@cli.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder in which each demo keeps its lab.")] = Path("lightloop-demo"),
    seed: Seed = 0,
    sim_seed: SimSeed = 0,
    as_json: Json = False,
) -> None:
    """Run the whole job on the built-in simulated benches, and write a report."""
    from .demo import HEADINGS, beside_the_papers, run_demo
    from .progress import ProgressBar

    result = run_demo(out, seed=seed, sim_seed=sim_seed, watcher=ProgressBar())
    show(result, as_json, [HEADINGS, *beside_the_papers(result)])
    if not as_json:
        runs = [part for part in result.values() if isinstance(part, dict)]
        print(f"\n{on_hardware(sum(run.get('bench_seconds', 0) for run in runs))}.\nReport: {result['report']}")


@cli.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(), as_json: Json = False) -> None:
    """Write a commented lab.yaml with both benches, simulated."""
    from ..lab import write_starter

    show({"lab": str(write_starter(folder))}, as_json)


@cli.command()
@with_options
def check(options: Options) -> None:
    """Validate lab.yaml, and try each instrument without turning on any output."""
    from . import upkeep

    with options.opened() as lab:
        result = upkeep.check(lab)
    show(result, options.as_json, [verdict(name, entry) for name, entry in result["instruments"].items()])
    if not result["ok"]:
        raise typer.Exit(1)


@cli.command()
@with_options
def safe(options: Options) -> None:
    """Zero the heaters and turn the signal outputs off. A laser's reference stays on."""
    from . import upkeep

    with options.opened() as lab:
        result = upkeep.make_safe(lab)
    show(result, options.as_json)


@twins.command()
@with_options
def serve(
    options: Options,
    speed: Annotated[float, typer.Option(help="How many times faster than real time.")] = 1.0,
    transport: Annotated[str, typer.Option(help="Of the SCPI instruments: socket, hislip or vxi11.")] = "socket",
) -> None:
    """Serve the twins on loopback until stopped. Prints their addresses as one line of JSON."""
    from ..lab import serve_twins

    if options.record or options.replay:
        raise typer.BadParameter("--record and --replay belong to the command that talks to the twins")
    with options.opened() as lab, serve_twins(lab, speed, transport) as served:
        print(json.dumps(served), flush=True)
        if not options.as_json:
            for name, item in served["instruments"].items():
                typer.echo(f"{name:<16}{item['address']}", err=True)
            typer.echo("Put these addresses in a copy of lab.yaml. Ctrl-C stops the twins.", err=True)
        while True:
            time.sleep(3600)


cli.add_typer(cli_procedures.commands)
cli.add_typer(cli_fit.commands)
cli.add_typer(cli_runs.commands)
cli.add_typer(twins, name="sim")


def main() -> None:
    try:
        cli(prog_name="lightloop")
    except Exception as error:
        import sqlite3

        from ..drivers.errors import LightloopError

        if not isinstance(error, LightloopError | OSError | sqlite3.OperationalError):
            raise
        # A failed shutdown must not hide what stopped the run.
        earlier = error.__context__ if error.__cause__ is None and not error.__suppress_context__ else None
        for cause in filter(None, [earlier if isinstance(earlier, LightloopError) else None, error]):
            print(f"error: {cause}", file=sys.stderr)
        sys.exit(1)
