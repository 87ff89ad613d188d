"""A stack of strided 1-D convolutions, with ReLU between them: its file, and its digital result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..drivers.errors import InputError
from ..lab.codec import write_whole
from ..physics.units import Array

if TYPE_CHECKING:
    import torch

FORMAT_VERSION = 1
MAX_FILE_BYTES, MAX_LAYER_VALUES, _LARGEST = 10_000_000, 50_000_000, 1e15


def _numbers(values: Any, what: str) -> Array:
    if hasattr(values, "detach"):  # a tensor
        values = values.detach().cpu().double() if values.is_floating_point() else values.cpu()
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} must have rows of equal length") from None
    if array.dtype.kind not in "iuf" or not float(np.abs(array).max(initial=0)) < _LARGEST:
        raise InputError(f"{what} must be finite real numbers, smaller than {_LARGEST:g}")
    return array.astype(float)


@dataclass(frozen=True, init=False)
class ConvLayer:
    """As in `torch.nn.Conv1d`: `weight` is (outputs, inputs, taps), and padding is with zeros."""

    weight: Array
    bias: Array
    stride: int
    padding: int

    def __init__(self, weight: object, bias: object = None, stride: int = 1, padding: int = 0) -> None:
        kernels = _numbers(weight, "weight")
        if kernels.ndim != 3 or not kernels.size:
            raise InputError(f"weight must have the shape (outputs, inputs, taps), not {kernels.shape}")
        offsets = np.zeros(len(kernels)) if bias is None else _numbers(bias, "bias")
        if offsets.shape != (len(kernels),):
            raise InputError(f"bias must have one number for each of the {len(kernels)} outputs")
        if not (type(stride) is type(padding) is int and 1 <= stride <= 10**6 and 0 <= padding <= 10**6):
            raise InputError("stride must be a whole number from 1, and padding one from 0, both up to a million")
        vars(self).update(weight=kernels, bias=offsets, stride=stride, padding=padding)

    @classmethod
    def from_torch(cls, conv: "torch.nn.Conv1d") -> Self:
        """Dilation and groups become zeros in the kernels, whose passes are skipped."""
        if not conv.in_channels:
            raise InputError("a lazy Conv1d has no weights yet; run the network once first")
        if conv.padding_mode != "zeros":
            raise InputError(f"a Conv1d must be padded with zeros, not by {conv.padding_mode}; pad its input yourself")
        given, (dilation,) = _numbers(conv.weight, "weight"), conv.dilation
        (outputs, each, _), reach = given.shape, (given.shape[2] - 1) * dilation
        # Where `same` pads one more on the right, both sides get that, and the kernel a first tap of zero.
        padding, lead = ((reach + 1) // 2, reach % 2) if conv.padding == "same" else (conv.padding[0], 0)
        weight = np.zeros((outputs, conv.groups, each, lead + reach + 1))
        weight[np.arange(outputs), np.arange(outputs) * conv.groups // outputs, :, lead::dilation] = given
        padding = 0 if conv.padding == "valid" else padding
        return cls(weight.reshape(outputs, conv.in_channels, -1), conv.bias, conv.stride[0], int(padding))

    def require_equal(self, inputs: Array, given: "torch.Tensor", name: str) -> None:
        """Raise unless this layer makes of the inputs what a torch module did."""
        ours, theirs = self.digital(inputs), _numbers(given, f"the output of {name}")
        precision = 0.03 if given.element_size() < 4 else 1e-3
        # Terms may cancel, but not their rounding errors.
        terms = np.abs(self.weight).sum(axis=(1, 2)).max() * np.abs(inputs).max()
        allowed = precision * max(np.abs(ours).max(), 0.01 * terms)
        if ours.size != theirs.size or np.abs(ours.ravel() - theirs.ravel()).max() > allowed:
            raise InputError(
                f"{name} does more than a convolution with its weight, which is all that the chip can run; "
                "use a plain Conv1d, and do the rest in modules around it"
            )

    def pad(self, inputs: Array) -> Array:
        return np.pad(inputs, [(0, 0)] * (inputs.ndim - 1) + [(self.padding, self.padding)])

    def output_samples(self, samples: int) -> int:
        return int((samples + 2 * self.padding - self.weight.shape[2]) // self.stride + 1)

    def digital(self, inputs: Array) -> Array:
        windows = np.lib.stride_tricks.sliding_window_view(self.pad(inputs), self.weight.shape[2], axis=-1)
        return np.asarray(np.einsum("nitk,oik->not", windows[:, :, :: self.stride], self.weight) + self.bias[:, None])


class ConvStack:
    def __init__(self, layers: Sequence[ConvLayer], last_relu: bool = False) -> None:
        self.layers, self.last_relu = tuple(layers), last_relu
        if not self.layers:
            raise InputError("a model needs at least one layer")
        for index in range(1, len(layers)):
            given, taken = layers[index - 1].weight.shape[0], layers[index].weight.shape[1]
            if given != taken:
                raise InputError(f"layer {index} takes {taken} channels, but layer {index - 1} gives {given}")

    @classmethod
    def from_torch(cls, network: "torch.nn.Module") -> Self:
        """From a `Conv1d`, or a `Sequential` of them with a `ReLU` between each two, and perhaps after the last."""
        import torch
        from torch import nn

        def flat(module: nn.Module) -> list[nn.Module]:
            if type(module) is nn.Sequential:
                return [part for inner in module for part in flat(inner)]
            return [] if isinstance(module, nn.Identity) else [module]

        modules, layers = flat(network), []
        for index, module in enumerate(modules):
            if not isinstance(module, nn.ReLU if index % 2 else nn.Conv1d):
                raise InputError(
                    f"the network must alternate Conv1d and ReLU, but module {index} is a {type(module).__name__}. "
                    "`lightloop.app.on_chip` runs other networks"
                )
            if isinstance(module, nn.Conv1d):
                # A forward pass brings a computed weight up to date, and shows what a subclass really does.
                shape = ConvLayer.from_torch(module).weight.shape
                probe = torch.tensor(
                    np.random.default_rng(0).normal(size=(1, shape[1], shape[2] + 2 * module.stride[0]))
                )
                with torch.no_grad():
                    given = module(probe := probe.to(module.weight))
                layers.append(ConvLayer.from_torch(module))
                layers[-1].require_equal(_numbers(probe, "the probe"), given, f"module {index}")
        return cls(layers, last_relu=len(modules) % 2 == 0)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes")
        try:
            stored = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a JSON model ({error}); ConvStack.save writes one") from None
        return cls.from_json(stored, path)

    @classmethod
    def from_json(cls, stored: Any, path: str | Path = "the model") -> Self:
        if (
            not isinstance(stored, dict)
            or stored.get("version") != FORMAT_VERSION
            or not isinstance(stored.get("layers"), list)
        ):
            raise InputError(f'{path} must have "version": {FORMAT_VERSION} and a list of "layers"')
        if not isinstance(last_relu := stored.get("last_relu", False), bool):
            raise InputError(f'{path}: "last_relu" must be true or false')
        layers = []
        for index, layer in enumerate(stored["layers"]):
            if not isinstance(layer, dict) or not {"weight"} <= set(layer) <= {"weight", "bias", "stride", "padding"}:
                raise InputError(f"{path}, layer {index}: it needs weight, and may have bias, stride and padding")
            try:
                layers.append(ConvLayer(**layer))
            except InputError as error:
                raise InputError(f"{path}, layer {index}: {error}") from None
        return cls(layers, last_relu)

    def save(self, path: str | Path) -> None:
        write_whole(Path(path), json.dumps(self.as_json()))

    def as_json(self) -> dict[str, Any]:
        layers = [
            {"weight": item.weight.tolist(), "bias": item.bias.tolist(), "stride": item.stride, "padding": item.padding}
            for item in self.layers
        ]
        return {"version": FORMAT_VERSION, "layers": layers} | ({"last_relu": True} if self.last_relu else {})

    def check_inputs(self, inputs: object) -> Array:
        """The inputs as (inputs, channels, samples), if every layer can take them."""
        array = _numbers(inputs, "the inputs")
        array = array[None] if array.ndim == 2 else array
        channels = self.layers[0].weight.shape[1]
        if array.ndim != 3 or array.shape[1] != channels or not array.size:
            raise InputError(f"the inputs must have the shape (inputs, {channels}, samples), not {array.shape}")
        samples = array.shape[2]
        for index, layer in enumerate(self.layers):
            padded = (samples + 2 * layer.padding) * layer.weight.shape[1]
            if (samples := layer.output_samples(samples)) < 1:
                raise InputError(f"inputs of {array.shape[2]} samples are too short for layer {index}")
            if (values := len(array) * max(padded, samples * len(layer.weight))) > MAX_LAYER_VALUES:
                raise InputError(f"layer {index} would hold {values:,} values, and the limit is {MAX_LAYER_VALUES:,}")
        return array

    def digital(self, inputs: Array) -> list[Array]:
        """Each layer's output, before its ReLU."""
        outputs = [self.layers[0].digital(inputs)]
        for layer in self.layers[1:]:
            outputs.append(layer.digital(np.maximum(outputs[-1], 0)))
        return outputs

    def activated(self, last: Array) -> Array:
        """The network's own output, from its last layer's."""
        return np.maximum(last, 0) if self.last_relu else last
