"""The method that identifies the bench, optimises on the fit, and checks the result on the bench."""

from collections.abc import Generator
from dataclasses import asdict

import numpy as np

from ..calibration.circuit_fit import (
    Survey,
    difference,
    draw_settings,
    equivalent_jitter_rad,
    identify,
    is_small,
    misfit,
    survey_size,
)
from ..physics.circuit import Circuit
from ..physics.units import Array
from .circuit_design import Weights, design
from .guard import CHECK
from .train_method import Method, Search, Trial
from .train_swarms import swarm_from

_CHECK_ROWS, _DUEL_ROWS = 12, 120
_TOO_FAR, _LEAST_NOISE = 2.3, 0.04  # a misfit against the noise; below that floor, a misfit costs no accuracy
_LEAST_JITTER_RAD = 0.04  # or a quiet bench would get weights that the first drift spoils


class Model(Method):
    def search(self) -> Search:
        survey = reference = yield Trial(CHECK)  # the lock check's settings are random, so they serve the fit too
        # A large circuit's fit may have stuck in a wrong valley, and more readings cost far less than a swarm.
        for _ in range(1 if is_small(self.task.ideal) else 3):
            phases_rad, passed = draw_settings(self.task.ideal, survey_size(self.task.ideal), self.task.rng)
            survey += yield Trial("survey", phases_rad, passed=passed)
            fit, weights = self._solve(survey)
            if (yield from self._check(fit, weights, survey, reference)):
                self.fit, self.summary["polished"] = fit, False
                return weights
        self.summary["polished"] = True
        rivals = (yield from swarm_from(self, weights)), weights
        rows, labels = self._draw_rows(_DUEL_ROWS)  # a swarm can end worse than it began
        duel = yield Trial("duel", np.concatenate([rival.encode(rows) for rival in rivals]), np.tile(labels, 2))
        predicted = duel.powers_mw[:, : len(self.task.training)].argmax(axis=1).reshape(2, -1)
        scores = np.mean(predicted == labels, axis=1)
        self.summary |= {"unpolished_batch_accuracy": float(scores[1]), "polished_batch_accuracy": float(scores[0])}
        return rivals[int(scores.argmax())]

    def _draw_rows(self, count: int) -> tuple[Array, Array]:
        classes, available, _ = self.task.training.shape
        labels = np.arange(max(count, classes)) % classes
        return self.task.training[labels, self.task.rng.integers(available, size=labels.size)], labels

    def _solve(self, survey: Survey) -> tuple[Circuit, Weights]:
        task = self.task
        fit = Circuit(**task.keep("fit", lambda: asdict(identify(task.ideal, survey, task.rng))))
        # All that the fit leaves unexplained counts as jitter, so the weights get a margin against it.
        jitter_rad = max(equivalent_jitter_rad(fit, misfit(fit, survey), task.rng), _LEAST_JITTER_RAD)
        return fit, Weights(**task.keep("design", lambda: asdict(design(fit, task.training, jitter_rad, task.rng))))

    def _check(
        self, fit: Circuit, weights: Weights, survey: Survey, reference: Survey
    ) -> Generator[Trial, Survey, bool]:
        """Whether the fit foretells readings at the trained weights about as well as the bench repeats itself."""
        rows, labels = self._draw_rows(_CHECK_ROWS)
        check = yield Trial("proof", weights.encode(rows), labels)
        repeat = yield Trial(CHECK)  # stops the run if the laser's lock is to blame
        noise = difference(repeat.powers_mw, reference.powers_mw) / 2**0.5
        found = {"fit_misfit": misfit(fit, survey), "check_misfit": misfit(fit, check)}
        self.summary |= found | {"repeat_noise": noise}
        for name, part in (("survey", survey), ("proof", check)):
            self.arrays[f"{name}_mw"] = ((name, "output"), part.powers_mw)
            self.arrays[f"{name}_fitted_mw"] = ((name, "output"), fit.powers(part.phases_rad, part.passed))
        return bool(np.mean(list(found.values())) <= _TOO_FAR * max(noise, _LEAST_NOISE))
