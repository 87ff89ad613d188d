"""What a radar study is about, and how its method simulates and trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..drivers.errors import InputError
from ..lab.config_benches import RadarConfig
from ..physics.echoes import ANTENNA_ANGLES_DEG
from ..physics.units import Array
from .radar_echoes import WINDOW_PS, imperfect_echoes, sample_times_s, simulate_echoes
from .radar_targets import Target, outlines_of

if TYPE_CHECKING:
    from .radar_network import RadarNetwork


class Effort(NamedTuple):
    echoes: int
    epochs: int
    transfer_epochs: int


METHODS = {"robust": Effort(80_000, 8, 60), "paper": Effort(2000, 120, 200)}


def least_samples(layers: int) -> int:
    """That leave one feature after so many layers."""
    return int(2 ** (layers + 1) - 1)


def check_bench(config: RadarConfig, layers: int = 2) -> None:
    if len(config.inputs) != len(ANTENNA_ANGLES_DEG):
        raise InputError("radar.inputs: the radar task needs 2, one for each antenna pair")
    if abs(config.layers[0].sideband_ghz) != config.pulse.centre_ghz:
        raise InputError(f"radar.layers[0].sideband_ghz: must be ±{config.pulse.centre_ghz:g}, the pulse's centre_ghz")
    if config.layers[0].tap_spacing_ps > (most_ps := WINDOW_PS // (least_samples(layers) - 1)):
        raise InputError(f"radar.layers[0].tap_spacing_ps: the radar task needs {most_ps} or less")


@dataclass(frozen=True)
class Recipe:
    config: RadarConfig
    method: str
    layers: int
    targets: Sequence[Target]

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.targets]

    @property
    def shape(self) -> tuple[int, int]:
        """Of one scene's echoes."""
        return len(ANTENNA_ANGLES_DEG), sample_times_s(self.config).size

    def echoes(self, rng: np.random.Generator, labels: Array, angles_deg: Array, oversampling: int = 1) -> Array:
        if self.method == "paper":
            return simulate_echoes(self.config, labels, angles_deg, outlines_of(self.targets), oversampling)
        return imperfect_echoes(self.config, labels, angles_deg, outlines_of(self.targets), rng, oversampling)

    def network(
        self, rng: np.random.Generator, shape: tuple[int, ...] | None = None, layers: int | None = None
    ) -> "RadarNetwork":
        """Untrained. A comparison gives another shape or number of layers."""
        from .radar_network import RadarNetwork  # torch takes seconds to import
        from .radar_robust import RobustNetwork

        kind = RadarNetwork if self.method == "paper" else RobustNetwork
        return kind(shape or self.shape, self.layers if layers is None else layers, len(self.targets), rng)
