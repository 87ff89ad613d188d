"""The radar study's commands, as functions."""

from collections.abc import Callable

from ..lab import Lab, StoredRun
from ..procedures.radar import check_bench, recognise_targets
from .arguments import require
from .calibrated import calibrated_run


def run_radar(lab: Lab, *, scenes: int = 80, seed: int = 0) -> StoredRun:
    """Pretrain, acquire this many scenes of each target, retrain the classifier and validate it."""
    require("scenes", scenes, 1, 10_000)
    check_bench(lab.radar_config)
    with calibrated_run(lab, "radar run", seed, scenes=scenes) as job:
        job.finish(recognise_targets(job.run, job.bench, job.rings, scenes))
    return StoredRun(job.run.path)


RADAR_JOBS: dict[str, Callable[..., StoredRun]] = {"radar run": run_radar}
