"""The first paper's network: two strided convolutions, then two fully connected layers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from ..physics.units import Array
from .conv_stack import ConvStack

_BATCH, _LEARNING_RATE = 50, 3e-3


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """Steps this small gain nothing from threads, which wait on each other ten times as long on a busy computer."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class RadarNetwork:
    def __init__(self, samples: int, classes: int, rng: np.random.Generator) -> None:
        self._rng, self._classes = rng, classes
        with torch.random.fork_rng(devices=[]):  # leaves the user's own generator alone
            torch.manual_seed(int(rng.integers(2**63)))
            self.extractor = nn.Sequential(
                nn.Conv1d(2, 4, 3, 2, bias=False), nn.ReLU(), nn.Conv1d(4, 4, 3, 2, bias=False)
            )
            features = self.extractor(torch.zeros(1, 2, samples)).numel()
            # The paper's closing sigmoid is part of the loss.
            self.classifier = nn.Sequential(
                nn.ReLU(), nn.Flatten(), nn.Linear(features, 256), nn.Tanh(), nn.Linear(256, classes)
            )
        self.whole = nn.Sequential(self.extractor, self.classifier)

    def stack(self) -> ConvStack:
        return ConvStack.from_torch(self.extractor)

    def parameters(self) -> list[Array]:
        return [parameter.numpy(force=True) for parameter in self.whole.parameters()]

    def load(self, parameters: list[Array]) -> None:
        self.whole.load_state_dict(dict(zip(self.whole.state_dict(), map(torch.tensor, parameters), strict=True)))

    def classifier_arrays(self) -> dict[str, tuple[tuple[str, ...], Array]]:
        hidden_weight, hidden_bias, output_weight, output_bias = (
            parameter.numpy(force=True) for parameter in self.classifier.parameters()
        )
        return {
            "hidden_weight": (("hidden", "feature"), hidden_weight),
            "hidden_bias": (("hidden",), hidden_bias),
            "output_weight": (("predicted", "hidden"), output_weight),
            "output_bias": (("predicted",), output_bias),
        }

    @_on_one_thread()
    def fit(self, part: nn.Module, inputs: Array, labels: Array, epochs: int, after_epoch: Callable[[], None]) -> None:
        values = torch.tensor(inputs, dtype=torch.float32)
        targets = torch.eye(self._classes)[labels]
        optimiser = torch.optim.Adam(part.parameters(), _LEARNING_RATE)
        for _ in range(epochs):
            for rows in torch.from_numpy(self._rng.permutation(len(labels))).split(_BATCH):  # type: ignore[no-untyped-call]
                optimiser.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(part(values[rows]), targets[rows]).backward()  # type: ignore[no-untyped-call]
                optimiser.step()
            after_epoch()


def predict(part: nn.Module, inputs: Array) -> Array:
    with torch.no_grad():
        return np.asarray(part(torch.tensor(inputs, dtype=torch.float32)).argmax(dim=1))
