"""Data sets for the frequency circuit, extended as in the second paper."""

from dataclasses import dataclass

import numpy as np

from ..drivers.errors import InputError
from ..physics.units import Array

_TRAINING_PER_CLASS, TEST_PER_CLASS = 4000, 1000


@dataclass(frozen=True)
class Dataset:
    """Rows are (classes, rows, features)."""

    classes: tuple[str, ...]
    training: Array
    test: Array

    def linear_predictions(self, rows: Array) -> Array:
        """What logistic regression on all training rows makes of these."""
        from sklearn.linear_model import LogisticRegression

        classes, count, features = self.training.shape
        model = LogisticRegression(max_iter=1000)
        model.fit(self.training.reshape(-1, features), np.repeat(np.arange(classes), count))
        return np.asarray(model.predict(rows))


def load_dataset(name: str, rng: np.random.Generator) -> Dataset:
    if name.lower() != "iris":
        raise InputError(f"the data set must be iris, not {name}")
    from sklearn.datasets import load_iris

    iris = load_iris()
    rows = np.array([extend(iris.data[iris.target == label], rng) for label in range(len(iris.target_names))])
    return Dataset(tuple(map(str, iris.target_names)), rows[:, :_TRAINING_PER_CLASS], rows[:, _TRAINING_PER_CLASS:])


def extend(rows: Array, rng: np.random.Generator) -> Array:
    """New rows of one class: Gaussian along each of its principal components."""
    mean = rows.mean(axis=0)
    _, singular, components = np.linalg.svd(rows - mean, full_matrices=False)
    scores = rng.normal(0, singular / np.sqrt(len(rows) - 1), (_TRAINING_PER_CLASS + TEST_PER_CLASS, singular.size))
    return np.asarray(mean + scores @ components)
