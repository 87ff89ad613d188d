"""The frequency circuit's equations: in each layer a phase for each mode, then Bessel mixing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from .units import Array

EQUAL_DRIVE = 1.4347  # J_0 = J_1


@dataclass(frozen=True)
class Circuit:
    """Modes are counted in spacings. `inputs` pass the filters, and `outputs` are read, the classes first."""

    inputs: Array
    outputs: Array
    amplitude: Array  # of each input
    path_rad: Array  # (layers, inputs)
    drive: Array  # of each layer
    gain: Array  # of each output
    floor: float = 0.0

    @classmethod
    def ideal(cls, inputs: Array, outputs: Array, layers: int) -> "Circuit":
        path_rad, drive = np.zeros((layers, len(inputs))), np.full(layers, EQUAL_DRIVE)
        return cls(inputs, outputs, np.ones(len(inputs)), path_rad, drive, np.ones(len(outputs)))

    @cached_property
    def _mixers(self) -> list[Array]:
        onto = [self.inputs] * (len(self.drive) - 1) + [self.outputs]
        return [
            scipy.special.jv(modes - self.inputs[:, None], drive) for modes, drive in zip(onto, self.drive, strict=True)
        ]

    def powers(self, phases_rad: Array, passed: Array | None = None) -> Array:
        """From phases as (..., layers, inputs). Where `passed` is false, that filter blocks that mode."""
        return self.with_slopes(phases_rad, passed)[0]

    def with_slopes(self, phases_rad: Array, passed: Array | None = None) -> tuple[Array, Callable[[Array], Array]]:
        """The powers, and a function from a loss's slopes in them to its slopes in the phases.

        It works in the phases' precision, since single is several times faster and enough for a search.
        """
        real, kind = phases_rad.dtype, np.result_type(phases_rad.dtype, np.complex64)
        angles = np.moveaxis((phases_rad + self.path_rad.astype(real)).reshape(-1, *self.path_rad.shape), 1, 0)
        phasors = np.empty(angles.shape, kind)
        phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
        if passed is not None:
            phasors *= np.moveaxis(np.broadcast_to(passed, phases_rad.shape).reshape(-1, *self.path_rad.shape), 1, 0)
        mixers, gain = [mixer.astype(kind) for mixer in self._mixers], self.gain.astype(real)
        field, filtered = self.amplitude.astype(kind), []
        for phasor, mixer in zip(phasors, mixers, strict=True):
            filtered.append(field * phasor)
            field = filtered[-1] @ mixer

        def back(slopes: Array) -> Array:
            adjoint, found = 2 * gain * slopes.reshape(field.shape) * field, []
            for phasor, mixer, before in zip(phasors[::-1], mixers[::-1], filtered[::-1], strict=True):
                adjoint = adjoint @ mixer.T
                found.append((adjoint * before.conj()).imag)
                adjoint *= phasor.conj()
            return np.stack(found[::-1], axis=1).reshape(phases_rad.shape)

        powers = gain * (field.real**2 + field.imag**2) + real.type(self.floor)
        return powers.reshape(*phases_rad.shape[:-2], -1), back


def wrapped(phases_rad: Array) -> Array:
    """From -π to π."""
    return np.asarray((phases_rad + np.pi) % (2 * np.pi) - np.pi)
