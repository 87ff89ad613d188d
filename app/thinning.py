"""Long curves made short enough to draw."""

import numpy as np

from ..physics.units import Array


def extremes(values: Array, most: int) -> Array:
    """The indices of about `most` values: the lowest and highest of each stretch, so that no narrow dip is lost."""
    if len(values) <= most:
        return np.arange(len(values))
    width = -(-2 * len(values) // most)
    stretches = np.pad(values.astype(float), (0, -len(values) % width), mode="edge").reshape(-1, width)
    gaps = np.isnan(stretches)
    found = [np.where(gaps, np.inf, stretches).argmin(1), np.where(gaps, -np.inf, stretches).argmax(1)]
    return np.unique(np.minimum(np.array(found) + width * np.arange(len(stretches)), len(values) - 1))
