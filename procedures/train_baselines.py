"""The second paper's two digital networks, for comparison."""

import numpy as np
import torch
from torch import nn

from ..physics.units import Array
from .circuit_design import standard
from .radar_network import as_tensor, seeded

_HIDDEN, _STEPS, _BATCH = 32, 1000, 256


def torch_predictions(training: Array, rows: Array, deep: bool, seed: int) -> Array:
    """A linear classifier or, if `deep`, one with two ReLU layers before it. The paper gives no sizes."""
    classes, count, features = training.shape
    origin, per_unit = standard(training)
    inputs, asked = (as_tensor((part - origin) * per_unit).reshape(-1, features) for part in (training, rows))
    labels = torch.arange(classes).repeat_interleave(count)
    with seeded(seed):
        hidden = [nn.Linear(features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU()] if deep else []
        network = nn.Sequential(*hidden, nn.Linear(_HIDDEN if deep else features, classes))
        optimiser = torch.optim.Adam(network.parameters())
        for step in range(_STEPS):
            optimiser.param_groups[0]["lr"] = (0.01 if deep else 0.1) * (1 - step / _STEPS)
            batch = torch.randint(len(labels), (_BATCH,))
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(network(inputs[batch]), labels[batch]))
            optimiser.step()
    return np.asarray(network(asked).argmax(dim=1))
