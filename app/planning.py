"""What an acquisition would take, before any bench time is spent on it."""

from typing import Any

from ..calibration import CalibrationError, Calibrations
from ..drivers.errors import InputError
from ..lab import Lab
from .chain_jobs import acquire, calibrate_delays, calibrate_modulators, checked
from .ring_jobs import calibrate_rings


def plan(lab: Lab, model: Any, inputs: Any, *, pack: int | None = None) -> dict[str, Any]:
    """What `acquire` would take, from a rehearsal on scratch twins. No instrument is touched, and nothing is stored."""
    stack, values = checked(model, inputs, pack)
    with lab.rehearsal() as twins:
        try:
            calibrate_rings(twins)
            for part, calibrate in (("delays", calibrate_delays), ("modulators", calibrate_modulators)):
                if Calibrations(lab.data_dir).has(part):
                    calibrate(twins)
            run = acquire(twins, stack, values, pack=pack)
        except CalibrationError as error:
            raise InputError(
                f"the plan is rehearsed on a simulated chip, not yours, and that one failed: {error}. "
                "Another --sim-seed gives another chip"
            ) from None
        kept = {
            key: run.summary[key] for key in ("simulated", "inputs", "passes", "layer_passes", "averages", "captures")
        }
        lines = [f"Set {bank.delay_line}." for bank in lab.radar_config.banks]  # the twin's positions are not yours
        steps = [lines[item.values["bank"]] if item.action == "delay" else item.text for item in run.requests()]
        return kept | {
            "operator_steps": steps,
            "bench_seconds": run.summary["bench_seconds"],
            "nrmse": run.summary["nrmse"],
        }
