"""The radar task's network, and the first paper's way to train it: strided convolutions, then two dense layers."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.optim.adamw import adamw

from ..physics.units import Array
from .conv_stack import ConvStack

Rows = tuple[Array, Array]  # inputs, and their labels
Arrays = dict[str, tuple[tuple[str, ...], Array]]

CHANNELS, TAPS, STRIDE = 4, 3, 2
_BATCH, _LEARNING_RATE = 50, 3e-3
_SCORED_EACH_EPOCH = 2000


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Steps this small gain nothing from threads, which wait on each other ten times as long on a busy computer."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Torch's randomness from this seed, on one thread. The user's own generator is left alone."""
    with torch.random.fork_rng(devices=[]), on_one_thread():
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would also seed every GPU
        yield


def as_tensor(values: Array) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32)


def descent(part: nn.Module, decay: float = 0.0) -> Callable[[torch.Tensor, float], None]:
    """A function that takes one step of AdamW down a loss, at a rate. With no decay, that is Adam.

    The optimiser classes would import torch's compiler, which takes as long as torch itself.
    """
    weights: list[torch.Tensor] = list(part.parameters())
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]
    usual = partial(adamw, fused=True, amsgrad=False, beta1=0.9, beta2=0.999, eps=1e-8, maximize=False)

    def step(loss: torch.Tensor, rate: float) -> None:
        slopes = [slope.contiguous() for slope in torch.autograd.grad(loss, weights)]
        usual(weights, slopes, means, squares, [], counts, lr=rate, weight_decay=decay)

    return step


class RadarNetwork:
    """For echoes of `shape`, which is (antenna pairs, samples). With no layers, the classifier sees the echoes.

    Each way of training gives its curve: for every epoch, the accuracy on the training rows and on the held-out ones.
    """

    def __init__(self, shape: tuple[int, ...], layers: int, classes: int, rng: np.random.Generator) -> None:
        self._rng, self._classes, self._seed = rng, classes, int(rng.integers(2**63))
        with seeded(self._seed):
            self.extractor = self._extractor(shape[0], layers)
            with torch.random.fork_rng(devices=[]):
                features = self.extractor(torch.zeros(1, *shape)).numel()
            self.classifier = self._classifier(features)
        self.whole = nn.Sequential(self.extractor, self.classifier)

    def stack(self) -> ConvStack:
        assert isinstance(self.extractor, nn.Sequential)
        return ConvStack.from_torch(self.extractor)

    def parameters(self) -> list[Array]:
        return [parameter.numpy(force=True).copy() for parameter in self.whole.parameters()]

    def load(self, parameters: list[Array]) -> None:
        self.whole.load_state_dict(dict(zip(self.whole.state_dict(), map(torch.tensor, parameters), strict=True)))

    def classifier_arrays(self, prefix: str = "") -> Arrays:
        return {prefix + name: (dims, value.numpy(force=True).copy()) for name, dims, value in self._named()}

    def load_classifier(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        with torch.no_grad():
            for name, _, value in self._named():
                value.copy_(as_tensor(arrays[prefix + name]))

    def scores(self, features: Array) -> Array:
        """The classifier's outputs, of which the highest is its answer."""
        return self._outputs(self.classifier, features)

    def echo_scores(self, echoes: Array) -> Array:
        return self._outputs(self.whole, echoes)

    def pretrain(self, train: Rows, held_out: Rows, epochs: int, advance: Callable[[], None]) -> Array:
        return self._fit(self.whole, train, held_out, epochs, advance)

    def retrain(
        self, train: Rows, held_out: Rows, epochs: int, advance: Callable[[], None], rehearsal: Callable[[], Rows]
    ) -> Array:
        """Fit the classifier alone to measured features. `rehearsal` simulates more, for a method that wants them."""
        return self._fit(self.classifier, train, held_out, epochs, advance)

    def _extractor(self, inputs: int, layers: int) -> nn.Module:
        modules: list[nn.Module] = []
        for layer in range(layers):
            modules += [nn.Conv1d(CHANNELS if layer else inputs, CHANNELS, TAPS, STRIDE, bias=False), nn.ReLU()]
        return nn.Sequential(*modules[:-1])

    def _classifier(self, features: int) -> nn.Module:
        # The paper's closing sigmoid is part of the loss.
        return nn.Sequential(
            nn.ReLU(), nn.Flatten(), nn.Linear(features, 256), nn.Tanh(), nn.Linear(256, self._classes)
        )

    def _named(self) -> Iterator[tuple[str, tuple[str, ...], torch.Tensor]]:
        dense = [module for module in self.classifier.modules() if isinstance(module, nn.Linear)]
        sides = ["feature", *("hidden", "deeper")[: len(dense) - 1], "predicted"]
        for module, taken, given in zip(dense, sides, sides[1:], strict=False):
            name = "output" if module is dense[-1] else given
            yield f"{name}_weight", (given, taken), module.weight
            yield f"{name}_bias", (given,), module.bias

    def _outputs(self, part: nn.Module, inputs: Array) -> Array:
        with torch.no_grad(), seeded(self._seed):
            return np.concatenate([part(rows).numpy() for rows in torch.split(as_tensor(inputs), 2000)])

    def _accuracies(self, part: nn.Module, *sets: Rows) -> list[float]:
        def scored(inputs: Array, labels: Array) -> float:
            some = slice(None, None, -(-len(labels) // _SCORED_EACH_EPOCH))  # the rows may go target by target
            return float(np.mean(self._outputs(part, inputs[some]).argmax(axis=1) == labels[some]))

        return [scored(*rows) for rows in sets]

    @on_one_thread()
    def _fit(self, part: nn.Module, train: Rows, held_out: Rows, epochs: int, advance: Callable[[], None]) -> Array:
        values, targets, curve = as_tensor(train[0]), torch.eye(self._classes)[train[1]], []
        descend = descent(part)
        for _ in range(epochs):
            for rows in torch.split(torch.from_numpy(self._rng.permutation(len(values))), _BATCH):
                loss = nn.functional.binary_cross_entropy_with_logits(part(values[rows]), targets[rows])
                descend(loss, _LEARNING_RATE)
            curve.append(self._accuracies(part, train, held_out))
            advance()
        return np.array(curve)
