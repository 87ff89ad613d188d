"""A torch network whose convolutions run on the chip."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from ..calibration.scoring import nrmse
from ..drivers.errors import InputError
from ..lab import Lab, Result
from ..procedures.acquire import Convolver
from ..procedures.conv_stack import ConvLayer, ConvStack
from .calibrated import calibrated_run


class OnChip(nn.Module):
    """Each `Conv1d` of the network gives what the chip measured, and passes gradients back as its digital self would.

    All other modules run in torch. The nth convolution of a forward pass uses `radar.layers[n]`.
    """

    def __init__(self, network: nn.Module, chip: Convolver, run: str) -> None:
        super().__init__()
        self.network, self.run, self._chip = network, run, chip
        self.errors: list[float] = []  # the NRMSE of each convolution so far, against the digital one of its input
        self.open = True

    def forward(self, *arguments: Any, **options: Any) -> Any:
        if not self.open:
            raise InputError("the bench is closed: use the network inside its `with on_chip(...)` block")
        depth = 0

        def measure(conv: Any, given: tuple[Any, ...], named: dict[str, Any], digital: torch.Tensor) -> torch.Tensor:
            nonlocal depth
            layer = ConvLayer.from_torch(conv)
            inputs = ConvStack([layer]).check_inputs((*given, *named.values())[0])
            layer.require_equal(inputs, digital, f"convolution {depth}")
            measured = self._chip.play(depth, layer, inputs).reshape(digital.shape)
            self.errors.append(nrmse(measured, digital.detach().double().numpy(force=True)) or 0.0)
            depth += 1
            return torch.as_tensor(measured).to(digital) + (digital - digital.detach())

        hooks = [conv.register_forward_hook(measure, with_kwargs=True) for conv in _convolutions(self.network)]
        try:
            return self.network(*arguments, **options)
        finally:
            for hook in hooks:
                hook.remove()


@contextmanager
def on_chip(lab: Lab, network: nn.Module, *, seed: int = 0) -> Iterator[OnChip]:
    """Open the radar bench for this network. The whole block is one run, and the bench is made safe at its end."""
    layers = [ConvLayer.from_torch(conv) for conv in _convolutions(network)]
    if not layers:
        raise InputError("the network has no Conv1d to run on the chip")
    with calibrated_run(lab, "on chip", seed, kernels=[layer.weight.shape for layer in layers]) as job:
        chip = Convolver(job.chain())
        chip.check(len(layers))
        module = OnChip(network, chip, job.run.id)
        try:
            yield module
        finally:
            module.open = False
        summary = {
            "convolutions": len(module.errors),
            "captures": chip.done.captures,
            "check_readings": chip.done.check_readings,
            "worst_nrmse": max(module.errors, default=None),
        }
        job.finish(Result(summary, {"nrmse": (("convolution",), np.array(module.errors))}))


def _convolutions(network: nn.Module) -> list[nn.Conv1d]:
    return [module for module in network.modules() if isinstance(module, nn.Conv1d)]
