"""The interface of the training methods: they ask for readings and are told them, and never touch the bench."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..calibration.circuit_fit import Survey
from ..physics.circuit import Circuit
from ..physics.units import Array
from .circuit_design import Weights

ITERATION = 192  # readings: the paper's 16 particles on 12 rows


@dataclass(frozen=True)
class Trial:
    """Settings to read, as (readings, layers, modes). Without any, the lock check's own are meant."""

    name: str
    phases_rad: Array | None = None
    labels: Array | None = None
    passed: Array | None = None


@dataclass(frozen=True)
class Task:
    """`keep(name, compute)` stores a search's result, so that a resume does not depend on how it rounds."""

    ideal: Circuit
    training: Array  # (classes, rows, features)
    iterations: int
    rng: np.random.Generator
    keep: Callable[[str, Callable[[], Any]], Any] = lambda name, compute: compute()


Search = Generator[Trial, Survey, Weights]


class Method(ABC):
    """`ask` and `tell` in turn until `ask` gives None. Then `best` is set."""

    best: Weights

    def __init__(self, task: Task) -> None:
        self.task = task
        self.errors: list[Array] = []  # each particle's share of wrong answers, iteration by iteration
        self.summary: dict[str, Any] = {}
        self.arrays: dict[str, tuple[tuple[str, ...], Array]] = {}
        self.fit: Circuit | None = None
        self._search = self.search()
        self._told: Any = None  # which starts the search
        self._asked: Trial | None = None
        self._done = False

    def ask(self) -> Trial | None:
        if self._asked is None and not self._done:
            try:
                self._asked = self._search.send(self._told)
            except StopIteration as end:
                self.best, self._done = end.value, True
        return self._asked

    def tell(self, readings: Survey) -> None:
        self._asked, self._told = None, readings

    @abstractmethod
    def search(self) -> Search: ...
