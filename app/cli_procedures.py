"""The commands that make a run. Heavy modules are imported inside them, so that --help is quick."""

from pathlib import Path
from typing import Annotated

import typer

from .terminal import DEFAULT_LAB, Json, LabFile, Seed, Sim, SimSeed, open_lab, show_run

commands = typer.Typer()
calibrate = typer.Typer(help="Measure and store a calibration.", no_args_is_help=True)
weights = typer.Typer(help="Put weights on the rings.", no_args_is_help=True)
radar = typer.Typer(help="The radar recognition task.", no_args_is_help=True)
commands.add_typer(calibrate, name="calibrate")
commands.add_typer(weights, name="weights")
commands.add_typer(radar, name="radar")


@calibrate.command("rings")
def calibrate_rings(
    method: Annotated[str, typer.Option(help="curves: one curve for each ring.")] = "curves",
    lab: LabFile = DEFAULT_LAB,
    sim: Sim = False,
    seed: Seed = 0,
    sim_seed: SimSeed = 0,
    as_json: Json = False,
) -> None:
    """Measure the map from weights to heater voltages."""
    from . import jobs

    show_run(lambda: jobs.calibrate_rings(open_lab(lab, sim, sim_seed), method=method, seed=seed), as_json)


@weights.command("set")
def set_weights(
    file: Annotated[Path, typer.Argument(help="A table with a row for each bank: 0 to 1, or `park`.")],
    layer: Annotated[int | None, typer.Option(help="Weight this layer's sideband, not the carriers.")] = None,
    hold: Annotated[bool, typer.Option("--hold", help="Leave the heaters on, until `lightloop safe`.")] = False,
    lab: LabFile = DEFAULT_LAB,
    sim: Sim = False,
    seed: Seed = 0,
    sim_seed: SimSeed = 0,
    as_json: Json = False,
) -> None:
    """Apply the weights in a file."""
    from . import jobs
    from .tables import read_weights

    values, parked = read_weights(file)
    opened = open_lab(lab, sim, sim_seed)
    show_run(lambda: jobs.set_weights(opened, values, parked=parked, layer=layer, hold=hold, seed=seed), as_json)
    note = "stay on until `lightloop safe` or the next run" if hold else "are back at zero; --hold keeps them on"
    typer.echo(f"The heaters {note}.", err=True)


@weights.command("verify")
def verify_weights(
    vectors: Annotated[int, typer.Option(help="How many random settings of all rings.")] = 200,
    lab: LabFile = DEFAULT_LAB,
    sim: Sim = False,
    seed: Seed = 0,
    sim_seed: SimSeed = 0,
    as_json: Json = False,
) -> None:
    """Score random weights on the OSA."""
    from . import jobs

    show_run(lambda: jobs.verify_weights(open_lab(lab, sim, sim_seed), vectors=vectors, seed=seed), as_json)


@commands.command()
def acquire(
    model: Annotated[Path, typer.Argument(help="The kernels, as JSON.")],
    inputs: Annotated[Path, typer.Argument(help="A .npy file, or a table with a column for each channel.")],
    lab: LabFile = DEFAULT_LAB,
    sim: Sim = False,
    seed: Seed = 0,
    sim_seed: SimSeed = 0,
    as_json: Json = False,
) -> None:
    """Run a stack of convolutions on the chip, layer by layer."""
    from ..procedures.conv_stack import ConvStack
    from . import jobs
    from .tables import read_inputs

    stack, values = ConvStack.load(model), read_inputs(inputs)
    show_run(lambda: jobs.acquire(open_lab(lab, sim, sim_seed), stack, values, seed=seed), as_json)


@radar.command("run")
def run_radar(
    scenes: Annotated[int, typer.Option(help="Scenes of each target.")] = 80,
    lab: LabFile = DEFAULT_LAB,
    sim: Sim = False,
    seed: Seed = 0,
    sim_seed: SimSeed = 0,
    as_json: Json = False,
) -> None:
    """Pretrain, acquire the scenes on the bench, retrain the classifier and validate it."""
    from . import jobs

    show_run(lambda: jobs.run_radar(open_lab(lab, sim, sim_seed), scenes=scenes, seed=seed), as_json)


@commands.command()
def train(
    dataset: Annotated[str, typer.Argument(help="iris")],
    method: Annotated[str, typer.Option(help="paper: the published recipe.")] = "paper",
    iterations: Annotated[int, typer.Option(help="Of the swarm; each takes 192 readings.")] = 25,
    test_rows: Annotated[int | None, typer.Option(help="By default 3,000 on twins and 300 on hardware.")] = None,
    lab: LabFile = DEFAULT_LAB,
    sim: Sim = False,
    seed: Seed = 0,
    sim_seed: SimSeed = 0,
    as_json: Json = False,
) -> None:
    """Train the frequency circuit in situ."""
    from . import jobs

    opened = open_lab(lab, sim, sim_seed)
    show_run(
        lambda: jobs.train(opened, dataset, method=method, iterations=iterations, test_rows=test_rows, seed=seed),
        as_json,
    )
