"""Readings of the frequency circuit as a run's steps, under a check of the laser's lock."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from ..calibration.circuit_fit import Survey
from ..lab import FrequencyBench, Run
from ..physics.circuit import Circuit
from ..physics.units import Array
from .circuit_design import Weights
from .guard import CHECK, Change, Guard
from .train_method import Trial

PROBES, _CHECK_EVERY = 8, 384
_CHANGED = 0.22  # on the reference bench, repeats differ by 0.09 and new phases by 0.55


class Reader(Guard[Array]):
    """An unlocked laser gives plausible readings, and new path phases when it locks again. Only a repeat shows that.

    With `every_mode` it reads all of the bench's outputs, and otherwise the class modes.
    """

    def __init__(self, run: Run, bench: FrequencyBench, every_mode: bool) -> None:
        self._run, self._bench, self._every_mode = run, bench, every_mode
        self._settings = np.random.default_rng(0).uniform(0, 2 * np.pi, (PROBES, *bench.shape))
        # Every layer adds its jitter.
        self._allowed = _CHANGED * (max(bench.shape[0] / 2, 1) ** 0.5 if every_mode else 1)
        outputs = bench.outputs if every_mode else bench.outputs[: len(bench.config.classes_thz)]
        self.ideal = Circuit.ideal(bench.inputs, outputs, bench.shape[0])
        run.stage("Reference readings", PROBES)
        super().__init__(run, self._read_probes, self._judge, self._read_probes(), _CHECK_EVERY)
        self.readings += PROBES

    @property
    def reference(self) -> Survey:
        """The last check that passed."""
        return Survey.unblocked(self._settings, self._last)

    def change_since(self, reference_mw: Array) -> tuple[float, bool]:
        """How far the last check is from these readings of it, and whether that is allowed."""
        change = _change(reference_mw, self._last)
        return change, self._run.step(
            "verdict", partial(operator.le, change / self._allowed, self._run.check_tolerance)
        )

    def take(self, trial: Trial) -> Survey:
        if trial.phases_rad is None:
            self.checkpoint(closing=True)
            return self.reference
        passed = np.ones(trial.phases_rad.shape, bool) if trial.passed is None else trial.passed
        powers_mw = self._each(trial.name, self._measure, trial.phases_rad, trial.labels, passed)
        return Survey(trial.phases_rad, passed, powers_mw)

    def classify(self, name: str, weights: Weights, rows: Array, labels: Array | None) -> Array:
        """The class modes' powers for each row, with a closing check. The brightest is the row's class."""
        powers_mw = self._each(name, self._bench.read, weights.encode(rows), labels)
        self.checkpoint(closing=True)
        return powers_mw

    def _each(
        self, name: str, read: Callable[..., Array], settings: Array, labels: Array | None, passed: Array | None = None
    ) -> Array:
        powers_mw = []
        for index, phases_rad in enumerate(settings):
            self.checkpoint()
            known = {} if labels is None else {"label": labels[index]}
            blocks = {} if passed is None or passed[index].all() else {"passed": passed[index]}
            measure = partial(read, phases_rad, **blocks)
            powers_mw.append(self._run.step_with(name, measure, {"phases_rad": phases_rad} | known | blocks))
        return np.array(powers_mw)

    def _measure(self, phases_rad: Array, passed: Array | None = None) -> Array:
        return self._bench.read_all(phases_rad, passed) if self._every_mode else self._bench.read(phases_rad)

    def _read_probes(self) -> Array:
        return np.array(
            [self._run.step(CHECK, partial(self._measure, each), phases_rad=each) for each in self._settings]
        )

    def _judge(self, before: Array, now: Array) -> Change:
        change = _change(before, now)
        words = f"repeated readings differ by {change:.0%}; the laser is unlocked, or has locked anew"
        return change / self._allowed, words


def _change(before_mw: Array, now_mw: Array) -> float:
    before, now = np.sqrt(np.abs([before_mw, now_mw]))  # powers would let the brightest reading's noise rule
    return float(np.linalg.norm(now / np.linalg.norm(now) - before / np.linalg.norm(before)))
