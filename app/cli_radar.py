"""The `radar` commands."""

from typing import Annotated, Any

import typer

from .terminal import Options, with_options

radar = typer.Typer(help="The radar recognition task.", no_args_is_help=True)

Method = Annotated[str, typer.Option(help="robust, or paper for the paper's recipe.")]
Layers = Annotated[int, typer.Option(help="2 keep a quarter of the sampling rate, and 3 an eighth.")]
Targets = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        metavar="LETTER|[NAME=]FILE",
        help="Once for each target: I, M, L, C, or a table of x, y in metres. By default the four letters.",
    ),
]
Echoes = Annotated[int | None, typer.Option(help="Simulated scenes; by default 80,000, or the paper's 2,000.")]
Epochs = Annotated[int | None, typer.Option(help="Of pretraining; by default 8, or 120 for paper.")]
TransferEpochs = Annotated[int | None, typer.Option(help="Of transfer; by default 60, or 200 for paper.")]
Scenes = Annotated[int, typer.Option(help="Scenes of each target, to train and validate on.")]
TestScenes = Annotated[int, typer.Option(help="Fresh scenes in all, which are only scored.")]
Pretraining = Annotated[str, typer.Argument(metavar="[RUN]", help="A run of `radar pretrain`, or the `last` one.")]


def _given(**settings: Any) -> dict[str, Any]:
    """What was left out takes the function's default."""
    from .radar_outlines import read_target

    if named := settings.get("targets"):
        settings["targets"] = [read_target(text) for text in named]
    return {name: value for name, value in settings.items() if value is not None}


@radar.command("run")
@with_options
def run_radar(
    options: Options,
    scenes: Scenes = 80,
    test_scenes: TestScenes = 0,
    method: Method = "robust",
    layers: Layers = 2,
    targets: Targets = None,
    echoes: Echoes = None,
    epochs: Epochs = None,
    transfer_epochs: TransferEpochs = None,
) -> None:
    """Pretrain, acquire, transfer and evaluate, in one run."""
    from . import radar_jobs

    settings = _given(targets=targets, echoes=echoes, epochs=epochs, transfer_epochs=transfer_epochs)
    options.run(radar_jobs.run_radar, scenes=scenes, test_scenes=test_scenes, method=method, layers=layers, **settings)


@radar.command()
@with_options
def simulate(
    options: Options,
    targets: Targets = None,
    echoes: Annotated[int, typer.Option(help="Simulated scenes; a fifth are held out.")] = 2000,
    imperfect: Annotated[bool, typer.Option("--imperfect", help="With the errors of rooms and receivers.")] = False,
) -> None:
    """Ray-trace and store the targets' echoes. Needs no bench."""
    from . import radar_jobs

    options.run(radar_jobs.simulate, **_given(targets=targets, echoes=echoes, imperfect=imperfect))


@radar.command()
@with_options
def pretrain(
    options: Options,
    method: Method = "robust",
    layers: Layers = 2,
    targets: Targets = None,
    echoes: Echoes = None,
    epochs: Epochs = None,
) -> None:
    """Train the whole network on simulated echoes. Needs no bench."""
    from . import radar_jobs

    settings = _given(method=method, layers=layers, targets=targets, echoes=echoes, epochs=epochs)
    options.run(radar_jobs.pretrain, **settings)


@radar.command()
@with_options
def acquire(options: Options, run: Pretraining = "last", scenes: Scenes = 80, test_scenes: TestScenes = 0) -> None:
    """Take scenes on the bench, through the pretrained kernels."""
    from . import radar_jobs

    options.run(radar_jobs.acquire, run, scenes=scenes, test_scenes=test_scenes)


@radar.command()
@with_options
def transfer(
    options: Options,
    run: Annotated[str, typer.Argument(metavar="[RUN]", help="A run of `radar acquire`, or the `last` one.")] = "last",
    epochs: TransferEpochs = None,
) -> None:
    """Retrain the classifier on the acquired scenes. Needs no bench."""
    from . import radar_jobs

    options.run(radar_jobs.transfer, run, epochs=epochs)


@radar.command()
@with_options
def evaluate(
    options: Options,
    run: Annotated[str, typer.Argument(metavar="[RUN]", help="A run of `radar transfer`, or the `last` one.")] = "last",
    test_scenes: Annotated[int, typer.Option(help="Take so many new scenes in all on the bench.")] = 0,
) -> None:
    """Score the classifier on the held-out scenes, or on new ones."""
    from . import radar_jobs

    options.run(radar_jobs.evaluate, run, test_scenes=test_scenes)


@radar.command()
@with_options
def compare(
    options: Options,
    method: Method = "robust",
    layers: Layers = 2,
    targets: Targets = None,
    echoes: Echoes = None,
    epochs: Epochs = None,
) -> None:
    """Train with no extractor, one channel or down-sampled echoes. Needs no bench."""
    from . import radar_jobs

    settings = _given(method=method, layers=layers, targets=targets, echoes=echoes, epochs=epochs)
    options.run(radar_jobs.compare, **settings)


@radar.command()
@with_options
def robustness(
    options: Options,
    run: Pretraining = "last",
    noise: Annotated[list[float] | None, typer.Option(help="Once for each level: a share of a layer's RMS.")] = None,
    error: Annotated[list[float] | None, typer.Option(help="Once for each level: the nonlinearity's NRMSE.")] = None,
    test_scenes: TestScenes = 1000,
    epochs: TransferEpochs = None,
) -> None:
    """Sweep noise and the nonlinearity's error, before and after transfer. Needs no bench."""
    from . import radar_jobs

    options.run(radar_jobs.robustness, run, **_given(noise=noise, error=error, test_scenes=test_scenes, epochs=epochs))


@radar.command()
@with_options
def analog(
    options: Options,
    run: Pretraining = "last",
    drive: Annotated[float, typer.Option(help="A ring's detuning at full scale, in half widths.")] = 2.0,
    bandwidth_ghz: Annotated[float, typer.Option(help="Of each detector and each ring modulator.")] = 15.0,
    noise: Annotated[float, typer.Option(help="At the ADC, as a share of the features' RMS.")] = 0.02,
    test_scenes: TestScenes = 1000,
    epochs: TransferEpochs = None,
) -> None:
    """Model the all-analog system, with ring modulators between the layers. Needs no bench."""
    from . import radar_jobs

    settings = _given(drive=drive, bandwidth_ghz=bandwidth_ghz, noise=noise, test_scenes=test_scenes, epochs=epochs)
    options.run(radar_jobs.analog, run, **settings)
