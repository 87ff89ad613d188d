"""The base of a user's own SCPI twin."""

from typing import Any

from .ports import Surroundings
from .scpi import ScpiTwin


class OwnTwin(ScpiTwin):
    """Name its `MODEL`, and declare its `commands`. Its settings last from one command line to the next."""

    MAKER = "Simulated"
    MODEL: str

    def __init__(self, surroundings: Surroundings, bench: Any) -> None:
        """`bench` is what its role is wired to: mostly the bench's physics."""
        super().__init__(surroundings, f"{self.MAKER},{self.MODEL},{surroundings.serial},1")
        self.bench, self._noise = bench, surroundings.noise
        self.on(":SYSTem:ERRor[:NEXT]?", self.next_error_text)
        self.commands()
        self.reset()

    def commands(self) -> None:
        """Call `setting` and `on` for each."""

    def noise(self, rms: float) -> float:
        """It follows from the seed and the time, so that runs repeat."""
        return float(self._noise.at(self.MODEL, self.clock.now()).normal(0, rms))

    def state(self) -> dict[str, Any]:
        return self.values

    def restore(self, state: dict[str, Any]) -> None:
        self.values |= {key: value for key, value in state.items() if key in self.values}
        self.after_message()
