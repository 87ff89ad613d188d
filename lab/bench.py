"""What every bench offers to a procedure."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..drivers.errors import InputError
from .config import OpticalConfig
from .roles import SpectrumAnalyser
from .station import Station


class _Named(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise InputError(f"this bench has no instrument named {name}; it has {', '.join(self)}")


class Bench:
    """As it stands, this is the bench of a user's own instruments."""

    KIND = "own"

    def __init__(self, station: Station) -> None:
        self._station = station
        self.clock, self.operator = station.clock, station.operator
        self.instruments: Mapping[str, Any] = _Named(station.instruments)  # by their names in lab.yaml
        self.twin = station.control  # for scoring, after a procedure has ended
        self.simulated = station.simulated

    def restore(self) -> None:
        """After a fault, put every instrument back as it was last set."""
        self._station.restore()

    def after_step(self) -> None:
        self._station.keep_twins()

    def identities(self) -> dict[str, dict[str, str]]:
        instruments = self._station.instruments.items()
        return {name: asdict(item.identity) | {"address": item.address} for name, item in instruments}


def check_resolution(config: OpticalConfig, osa: SpectrumAnalyser) -> None:
    coarsest_nm, purpose = config.osa_need
    if osa.resolution_nm > coarsest_nm:
        raise InputError(
            f"{config.osa}: a resolution of {osa.resolution_nm:.3g} nm will not do, "
            f"since {purpose} needs {coarsest_nm:.2g} nm or finer"
        )
