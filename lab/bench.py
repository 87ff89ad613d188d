"""What both benches offer to a procedure."""

from dataclasses import asdict

from .station import Station


class Bench:
    def __init__(self, station: Station) -> None:
        self._station = station
        self.clock, self.operator = station.clock, station.operator
        self.twin = station.control  # for scoring, after a procedure has ended

    @property
    def simulated(self) -> bool:
        return self.twin is not None

    def identities(self) -> dict[str, dict[str, str]]:
        instruments = self._station.instruments.items()
        return {name: asdict(item.identity) | {"address": item.address} for name, item in instruments}
