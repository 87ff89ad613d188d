"""What stands in for a bench in a run that only computes, so that no instrument is opened or claimed."""

from ..drivers.clock import InstantClock
from .bench import Bench
from .operator import Operator


class Desk(Bench):
    """For `Lab.record`. Its runs take no bench time, and are `simulated` if the data that they rest on is."""

    KIND = "radar"  # the section of lab.yaml that a resume must find unchanged

    def __init__(self, *, simulated: bool) -> None:
        self.clock, self.operator = InstantClock(), Operator()
        self.twin, self.simulated = None, simulated

    def restore(self) -> None:
        pass

    def after_step(self) -> None:
        pass

    def identities(self) -> dict[str, dict[str, str]]:
        return {}
