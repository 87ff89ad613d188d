"""Each command that makes a run, as a function, and the choice among them."""

from collections.abc import Callable

from ..calibration import Calibrations
from ..drivers.errors import InputError
from ..lab import Lab, StoredRun
from ..procedures.conv_stack import ConvStack
from .arguments import require_choice
from .calibrated import ring_calibration
from .chain_jobs import acquire, calibrate_delays, calibrate_modulators
from .planning import plan
from .radar_jobs import RADAR_JOBS, run_radar
from .ring_jobs import calibrate_drift, calibrate_rings, set_weights, verify_weights
from .train_jobs import TRAIN_JOBS, classify, equalise_modulators, realign, retest, stability, train

__all__ = [
    "acquire",
    "calibrate_delays",
    "calibrate_drift",
    "calibrate_modulators",
    "calibrate_rings",
    "classify",
    "equalise_modulators",
    "plan",
    "realign",
    "resume",
    "retest",
    "ring_calibration",
    "run_radar",
    "set_weights",
    "stability",
    "train",
    "verify_weights",
]


def modulator_jobs(lab: Lab, bench: str | None) -> dict[str, Callable[..., StoredRun]]:
    """What `calibrate modulators` runs. Unasked, it takes both benches only on twins."""
    every: dict[str, Callable[..., StoredRun]] = {"radar": calibrate_modulators, "frequency": equalise_modulators}
    kinds = [kind for kind in every if kind in lab.config.benches]
    if not kinds:
        raise InputError(f"{lab.path} has no radar or frequency section, and so no modulators")
    if bench:
        require_choice("the bench", bench, *kinds)
        kinds = [bench]
    elif len(kinds) > 1:
        if not all(map(lab.in_process, kinds)):
            raise InputError("both benches have modulators; choose with --bench radar or --bench frequency")
        kinds = kinds if Calibrations(lab.data_dir).has("rings") else ["frequency"]
    return {kind: every[kind] for kind in kinds}


def resume(lab: Lab, run: str = "last", *, accept_drift: bool = False) -> StoredRun:
    """Continue a run that was stopped or killed. A finished one is returned as it is."""
    if (stored := lab.runs.open(run)).facts["status"] == "finished":
        return stored
    inputs = {key: value for key, value in stored.inputs.items() if key != "calibration"}
    if (procedure := stored.facts["procedure"]) not in _JOBS:
        raise InputError(
            f"{procedure} is your own procedure: make the same call again with resume={stored.id!r}, "
            f"or run it inside `with lab.resuming({stored.id!r}):`"
        )
    if procedure == "acquire":
        inputs = {"model": ConvStack.from_json(inputs["model"]), "inputs": inputs["values"], "pack": inputs.get("pack")}
    with lab.resuming(stored.id, accept_drift=accept_drift):
        return _JOBS[procedure](lab, **inputs, seed=stored.facts["seed"])


_JOBS: dict[str, Callable[..., StoredRun]] = {
    "calibrate rings": calibrate_rings,
    "calibrate drift": calibrate_drift,
    "calibrate delays": calibrate_delays,
    "calibrate modulators": calibrate_modulators,
    "weights set": set_weights,
    "weights verify": verify_weights,
    "acquire": acquire,
    **RADAR_JOBS,
    **TRAIN_JOBS,
}
