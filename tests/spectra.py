"""Spectra with known answers, for the tests and the benchmark of `fit`."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lightloop.physics.rings import add_drop, bank, ring_coefficients, round_trip_phase
from lightloop.physics.units import from_db

# Model-labelled fits of three measured drop ports, from gdsfactory/ubc (MIT).
EXPECTED = {  # orders in the file; then wavelength, Q and whether split, of the central ones
    "r10-gap50": (11, [1532.980, 1542.003, 1551.126, 1560.368, 1569.730], [3060, 2800, 2720, 2590, 2280], [0] * 5),
    "r10-gap150": (
        11,
        [1530.931, 1539.92, 1549.011, 1558.21, 1567.520],
        [14900, 17800, 13500, 16100, 14400],
        [0, 1, 0, 1, 0],
    ),
    "r3-gap100": (3, [1523.707, 1553.78, 1585.062], [8300, 7800, 5400], [0, 1, 0]),
}


def rings(axis_nm, port, centres_nm, q, fsr_nm):
    """Rings on one bus, and the resonances of each."""
    centres_nm, fsr_nm = np.broadcast_arrays(np.atleast_1d(centres_nm), fsr_nm)
    lengths_nm = centres_nm**2 / fsr_nm
    coupling, round_trip = ring_coefficients(fsr_nm * q / centres_nm, np.array(0.7))
    phase = round_trip_phase(axis_nm, centres_nm[:, None], lengths_nm[:, None])
    through, drop = bank(*add_drop(phase, coupling[:, None], round_trip[:, None]))
    orders_nm = 1 / (1 / centres_nm[:, None] + np.arange(30, -31, -1) / lengths_nm[:, None])
    return drop if port == "drop" else through, [nm[(nm > axis_nm[0]) & (nm < axis_nm[-1])] for nm in orders_nm]


def measured(rng, axis_nm, power):
    """Through grating couplers, with ripple, noise, and a floor that reads -210 dBm."""
    level_db = -25 * ((axis_nm - 1550) / 50) ** 2 + 0.1 * np.sin(2 * axis_nm) + 0.02 * rng.normal(size=axis_nm.size)
    return np.maximum(power * from_db(level_db) + 1e-5 * rng.normal(size=axis_nm.size), 1e-21)


def doublets(axis_nm, port, centres_nm, splittings_nm, width_nm):
    modes_nm = np.concatenate([centres_nm - splittings_nm / 2, centres_nm + splittings_nm / 2])
    field = np.sum(0.4 / (1 + 2j * (axis_nm - modes_nm[:, None]) / width_nm), axis=0)
    return np.abs(field if port == "drop" else 1 - field) ** 2


def each(fit, key, ring=None):
    return np.array([getattr(item, key) for item in fit.resonances if ring in (None, item.ring)])


NOISES = {
    "white in dB": lambda rng, x: from_db(rng.choice([0.1, 1, 5]) * rng.normal(size=x.size)),
    "clipped": lambda rng, x: np.maximum(rng.normal(size=x.size), 1e-14),
    "speckle": lambda rng, x: np.sum(gaussian_filter1d(rng.normal(size=(2, x.size)), 3) ** 2, axis=0),
    "smoothed": lambda rng, x: from_db(4 * gaussian_filter1d(rng.normal(size=x.size), 4)),
    "drifting": lambda rng, x: from_db(np.cumsum(0.05 * rng.normal(size=x.size))),
    "glitches": lambda rng, x: (1 + 0.01 * rng.normal(size=x.size)) * rng.choice([1] * 300 + [0, 10], x.size),
    "ripple": lambda rng, x: measured(rng, x, from_db(0.7 * np.sin(x * rng.uniform(1, 10)))),
    "fringes": lambda rng, x: measured(rng, x, 1 + np.sin(x * rng.uniform(1, 3))),
    "flat": lambda rng, x: np.full(x.size, rng.choice([0, 1e-21, 1])),
}
