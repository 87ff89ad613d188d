"""The same extractor, trained against the chip's errors, with a classifier that keeps what simulation taught it."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import nn

from ..physics.units import Array
from .conv_stack import ConvLayer, ConvStack
from .radar_network import CHANNELS, STRIDE, TAPS, RadarNetwork, Rows, as_tensor, descent, seeded

_HIDDEN, _BATCH, _DECAY = 192, 256, 0.05
_PRETRAINING_RATE, _TRANSFER_RATE = 6e-3, 2e-3
_MEASURED_BATCH = 64
# RMS, for a kernel whose largest weight is 1 and echoes in units of the reference reflector's.
_WEIGHT_ERROR, _NOISE, _SAMPLE_ERROR = 0.02, 0.01, 0.03
_QUANTILES = np.linspace(0, 1, 41)
_KNEE = 0.05  # features below this are mostly noise


def _noisy(values: torch.Tensor) -> torch.Tensor:
    spread = torch.sqrt(_NOISE**2 + (_SAMPLE_ERROR * values.detach()) ** 2)
    return values + spread * torch.randn_like(values)


class _Chip(nn.Module):
    """The convolutions with new errors at every call. Each kernel fills the rings' range, so its noise is known."""

    def __init__(self, inputs: int, layers: int) -> None:
        super().__init__()
        self.weights = nn.ParameterList(_first_kernels(CHANNELS if layer else inputs) for layer in range(layers))

    def kernels(self) -> list[torch.Tensor]:
        """As (outputs, taps, inputs)."""
        return [weight / weight.abs().amax(dim=(1, 2), keepdim=True) for weight in self.weights]

    def forward(self, echoes: torch.Tensor) -> torch.Tensor:
        if not self.weights:
            return _noisy(echoes)
        values = echoes.transpose(1, 2)
        for layer, kernel in enumerate(self.kernels()):  # as a product, which is thrice as fast as Conv1d at this size
            values = values.relu() if layer else values
            starts = values.shape[1] - TAPS + 1
            windows = torch.cat([values[:, tap : tap + starts : STRIDE] for tap in range(TAPS)], dim=2)
            values = _noisy(windows @ (kernel + _WEIGHT_ERROR * torch.randn_like(kernel)).flatten(1).T)
        return values.transpose(1, 2)


def _first_kernels(inputs: int) -> torch.Tensor:
    """Early and late averages of each antenna pair's channels. Random kernels start with half the echo cut by ReLU."""
    kernels = 0.05 * torch.randn(CHANNELS, TAPS, inputs)
    for output in range(CHANNELS):
        own = slice(output // 2 * inputs // 2, math.ceil((output // 2 + 1) * inputs / 2))
        kernels[output, :, own] += torch.tensor([(1, 0.4, 0), (0, 1, 0.4)][output % 2])[:, None]
    return kernels


def matched(features: Array, measured: Array) -> Array:
    """Simulated feature maps, with each channel bent so that its values are spread as the measured ones are."""
    ours, theirs = (np.quantile(values, _QUANTILES, axis=(0, 2)).T for values in (features, measured))
    return np.stack([np.interp(features[:, n], ours[n], theirs[n]) for n in range(len(ours))], axis=1)


class _Root(nn.Module):
    """From power to about amplitude, so that a glint does not drown the weak echoes. It keeps the sign."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features.flatten(1) * (features.flatten(1) ** 2 + _KNEE**2).rsqrt().sqrt() - 0.4


class RobustNetwork(RadarNetwork):
    def stack(self) -> ConvStack:
        assert isinstance(self.extractor, _Chip)
        kernels = (kernel.transpose(1, 2).numpy(force=True) for kernel in self.extractor.kernels())
        return ConvStack([ConvLayer(kernel, stride=STRIDE) for kernel in kernels])

    def pretrain(self, train: Rows, held_out: Rows, epochs: int, advance: Callable[[], None]) -> Array:
        echoes, labels = as_tensor(train[0]), torch.tensor(train[1])

        def batches() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
            for rows in torch.split(torch.randperm(len(labels)), _BATCH):
                yield echoes.index_select(0, rows), labels[rows]

        steps = math.ceil(len(labels) / _BATCH)
        return self._descend(self.whole, batches, steps, _PRETRAINING_RATE, (train, held_out), epochs, advance)

    def retrain(
        self, train: Rows, held_out: Rows, epochs: int, advance: Callable[[], None], rehearsal: Callable[[], Rows]
    ) -> Array:
        """A few hundred scenes alone would make it forget the angles that they lack, so simulated ones are mixed in."""
        more, more_labels = rehearsal()
        features, labels = np.concatenate([train[0], matched(more, train[0])]), np.append(train[1], more_labels)
        values, classes, measured = as_tensor(features), torch.tensor(labels), len(train[1])

        def batches() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
            for some in torch.split(torch.randperm(measured), _MEASURED_BATCH):
                rows = torch.cat([some, torch.randint(measured, len(labels), (_BATCH - len(some),))])
                yield _noisy(values.index_select(0, rows)), classes[rows]

        steps = math.ceil(measured / _MEASURED_BATCH)
        return self._descend(self.classifier, batches, steps, _TRANSFER_RATE, (train, held_out), epochs, advance)

    def _extractor(self, inputs: int, layers: int) -> nn.Module:
        return _Chip(inputs, layers)

    def _classifier(self, features: int) -> nn.Module:
        hidden = (nn.Linear(features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU())
        return nn.Sequential(_Root(), *hidden, nn.Linear(_HIDDEN, self._classes))

    def _descend(
        self,
        part: nn.Module,
        batches: Callable[[], Iterator[tuple[torch.Tensor, torch.Tensor]]],
        steps: int,
        rate: float,
        scored: tuple[Rows, Rows],
        epochs: int,
        advance: Callable[[], None],
    ) -> Array:
        descend, curve = descent(part, _DECAY), []
        with seeded(int(self._rng.integers(2**63))):
            for epoch in range(epochs):
                for step, (inputs, labels) in enumerate(batches()):
                    done = (epoch + (step + 0.5) / steps) / epochs  # the rate rises, then falls to nothing
                    share = min(done / 0.1, 1) * math.cos(done * math.pi / 2) ** 2
                    descend(nn.functional.cross_entropy(part(inputs), labels), rate * share)
                curve.append(self._accuracies(part, *scored))
                advance()
        return np.array(curve)
