"""The commands that send signals through the chip, as functions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..drivers.errors import InputError
from ..lab import Lab, StoredRun
from ..physics.units import Array
from ..procedures.acquire import acquire_stack, compare_with_digital
from ..procedures.chain_calibration import measure_delays, measure_modulators
from ..procedures.conv_stack import ConvStack
from .arguments import require
from .calibrated import calibrated_run, part_fingerprint

if TYPE_CHECKING:
    import torch


def calibrate_delays(lab: Lab, *, layer: int = 0, seed: int = 0) -> StoredRun:
    """Measure each tap's delay and gain at this layer's spacing, correct the lines, and store their paths' errors."""
    require("the layer", layer, 0, len(lab.radar_config.layers) - 1)
    with calibrated_run(lab, "calibrate delays", seed, layer=layer) as job:
        chain, setting = job.chain(), job.bench.config.layers[layer]
        result = measure_delays(chain, setting)
        if twin := job.bench.twin:
            true_ps = twin.true_delays_ps() - setting.tap_spacing_ps * np.arange(len(job.bench.delay_lines))
            result.summary["true_late_ps"] = (true_ps - true_ps[0]).round(2).tolist()
        saved = job.store.save_part("delays", job.run.id, part_fingerprint(job.bench, "delays"), chain.known.path_ps)
        result.summary["calibration"] = saved.name
        job.finish(result)
    return StoredRun(job.run.path)


def calibrate_modulators(lab: Lab, *, seed: int = 0) -> StoredRun:
    """Measure each modulator's response, and store the predistortion that makes it straight."""
    with calibrated_run(lab, "calibrate modulators", seed) as job:
        chain = job.chain()
        chain.known.drives.clear()  # so that the plain response is seen
        result, fingerprint = measure_modulators(chain), part_fingerprint(job.bench, "modulators")
        saved = job.store.save_part("modulators", job.run.id, fingerprint, chain.known.drives)
        result.summary["calibration"] = saved.name
        job.finish(result)
    return StoredRun(job.run.path)


def acquire(
    lab: Lab, model: "ConvStack | torch.nn.Module", inputs: Any, *, pack: int | None = None, seed: int = 0
) -> StoredRun:
    """Run inputs, as (inputs, channels, samples), through the model on the chip.

    As many inputs as fit share a waveform, or at most `pack`.
    """
    stack, values = checked(model, inputs, pack)
    with calibrated_run(lab, "acquire", seed, model=stack.as_json(), values=values, pack=pack) as job:
        done = acquire_stack(job.chain(), stack, values, pack)
        job.finish(compare_with_digital(done, stack, values))
    return StoredRun(job.run.path)


def checked(model: Any, inputs: Any, pack: int | None) -> tuple[ConvStack, Array]:
    if not isinstance(model, ConvStack) and not hasattr(model, "named_modules"):
        raise InputError("the model must be a torch network or a ConvStack; ConvStack.load reads a saved one")
    if pack is not None:
        require("pack", pack, 1, 10**9)
    stack = model if isinstance(model, ConvStack) else ConvStack.from_torch(model)
    return stack, stack.check_inputs(inputs)
