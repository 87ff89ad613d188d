"""The commands that make a run. Heavy modules are imported inside them, so that --help is quick."""

from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated

import typer

from . import cli_train
from .cli_radar import radar
from .terminal import Options, open_lab, show, with_options

if TYPE_CHECKING:
    from ..lab import Lab, StoredRun

Through = Annotated[str, typer.Option(help="osa, or scope: the detectors see the driven rings, and no fibre moves.")]

commands = typer.Typer()
calibrate = typer.Typer(help="Measure and store a calibration.", no_args_is_help=True)
weights = typer.Typer(help="Put weights on the rings.", no_args_is_help=True)
commands.add_typer(calibrate, name="calibrate")
commands.add_typer(weights, name="weights")
commands.add_typer(radar, name="radar")
commands.add_typer(cli_train.commands)


@calibrate.command("rings")
@with_options
def calibrate_rings(
    options: Options,
    method: Annotated[
        str, typer.Option(help="model: one fit of the whole chip. curves: one curve for each ring.")
    ] = "model",
) -> None:
    """Measure the map from weights to heater voltages."""
    from . import jobs

    options.run(jobs.calibrate_rings, method=method)


@calibrate.command("drift")
@with_options
def calibrate_drift(options: Options, through: Through = "osa") -> None:
    """Correct the ring model for drift, with a few readings."""
    from . import jobs

    options.run(jobs.calibrate_drift, through=through)


@calibrate.command("delays")
@with_options
def calibrate_delays(
    options: Options, layer: Annotated[int, typer.Option(help="Whose tap spacing the lines are left at.")] = 0
) -> None:
    """Measure each tap's delay and gain, and correct the delay lines."""
    from . import jobs

    options.run(jobs.calibrate_delays, layer=layer)


@calibrate.command("modulators")
@with_options
def calibrate_modulators(
    options: Options,
    bench: Annotated[
        str | None, typer.Option(help="radar or frequency; needed if both are in lab.yaml and one is real.")
    ] = None,
) -> None:
    """Radar bench: measure the modulators' response, for predistortion. Frequency bench: equalise their drives."""
    from . import jobs

    def each(lab: "Lab", seed: int) -> SimpleNamespace:
        chosen = jobs.modulator_jobs(lab, bench)
        if lab.config.radar and "radar" not in chosen and not bench:
            typer.echo("The radar bench is left out, since it has no ring calibration.", err=True)
        results = [job(lab, seed=seed).summary for job in chosen.values()]
        together = {key: value for result in results for key, value in result.items()}
        return SimpleNamespace(summary=together | {"bench_seconds": sum(item["bench_seconds"] for item in results)})

    options.run(each)


@weights.command("set")
@with_options
def set_weights(
    options: Options,
    file: Annotated[Path, typer.Argument(help="A table with a row for each bank: 0 to 1, or `park`.")],
    layer: Annotated[int | None, typer.Option(help="Weight this layer's sideband, not the carriers.")] = None,
    hold: Annotated[bool, typer.Option("--hold", help="Leave the heaters on, until `lightloop safe`.")] = False,
    trim: Annotated[bool, typer.Option("--trim", help="Close the loop on the rings first.")] = False,
    through: Through = "osa",
) -> None:
    """Apply the weights in a file."""
    from . import jobs
    from .tables import read_weights

    values, parked = read_weights(file)
    options.run(jobs.set_weights, values, parked=parked, layer=layer, hold=hold, trim=trim, through=through)
    note = "stay on until `lightloop safe` or the next run" if hold else "are back at zero; --hold keeps them on"
    typer.echo(f"The heaters {note}.", err=True)


@weights.command("verify")
@with_options
def verify_weights(
    options: Options,
    vectors: Annotated[int, typer.Option(help="How many random settings of all rings.")] = 200,
    trim: Annotated[bool, typer.Option("--trim", help="Close the loop on each vector before it is scored.")] = False,
) -> None:
    """Score random weights on the OSA."""
    from . import jobs

    options.run(jobs.verify_weights, vectors=vectors, trim=trim)


@commands.command()
@with_options
def acquire(
    options: Options,
    model: Annotated[Path, typer.Argument(help="The kernels, as JSON.")],
    inputs: Annotated[Path, typer.Argument(help="A .npy file, or a table with a column for each channel.")],
    plan: Annotated[bool, typer.Option("--plan", help="Only tell what it would take; touch no instrument.")] = False,
    pack: Annotated[int | None, typer.Option(help="The most inputs in one waveform; by default all that fit.")] = None,
) -> None:
    """Run a stack of convolutions on the chip, layer by layer."""
    from ..procedures.conv_stack import ConvStack
    from . import jobs
    from .tables import read_inputs

    stack, values = ConvStack.load(model), read_inputs(inputs)
    if plan:
        lab = open_lab(options.lab, sim_seed=options.sim_seed)
        show(jobs.plan(lab, stack, values, pack=pack), options.as_json)
    else:
        options.run(jobs.acquire, stack, values, pack=pack)


@commands.command()
@with_options
def resume(
    options: Options,
    run: Annotated[str, typer.Argument(help="A run's id, or `last`.")] = "last",
    accept_drift: Annotated[bool, typer.Option("--accept-drift", help="Go on even if the bench has changed.")] = False,
) -> None:
    """Continue a run that was stopped or killed, with its own seed and arguments."""
    from . import jobs

    def job(lab: "Lab", seed: int) -> "StoredRun":
        if (facts := lab.runs.open(run).facts)["status"] == "finished":
            typer.echo(f"Run {facts['run']} ({facts['procedure']}) had finished already. This is its result.", err=True)
        return jobs.resume(lab, run, accept_drift=accept_drift)

    options.run(job)
