"""The echo simulator: ideal echoes, and echoes in rooms and receivers made of typical parts."""

from collections.abc import Callable, Sequence

import numpy as np

from ..lab.config_benches import RadarConfig
from ..physics.echoes import ANTENNA_ANGLES_DEG, LETTERS, echo_power, facet_echoes
from ..physics.modulators import single_sideband
from ..physics.units import LIGHT_M_PER_S, Array

WINDOW_PS = 9200  # holds the round trip across any target, at any angle

# Tolerances of typical parts. One number is the half width of a uniform draw, and two are its ends.
_PLACEMENT_M, _SIZE, _ANTENNA_DB, _POWER_UNIT = 0.025, 0.04, 2.5, 0.2
_CLUTTER_POINTS, _CLUTTER = 6, (0.0, 0.12)  # in amplitudes of the reference reflector
_DRIVE_RAD, _RECEIVER_LIMIT_RAD = (0.7, 1.1), (1.3, 1.8)  # the modulator's phase off the reflector, and at most
_SCENES_OF_A_SIZE = 50  # traced together, for speed


def spread_scenes(rng: np.random.Generator, count: int, targets: int) -> tuple[Array, Array]:
    """Labels and angles, target by target so that the operator swaps targets as seldom as possible."""
    return np.sort(np.arange(count) % targets), rng.uniform(0, 360, count).round(1)


def draw_scenes(rng: np.random.Generator, per_target: int) -> tuple[Array, Array]:
    """The same for the four letters."""
    return spread_scenes(rng, per_target * len(LETTERS), len(LETTERS))


def sample_times_s(config: RadarConfig, oversampling: int = 1) -> Array:
    """At the first layer's tap spacing, or so many times finer, around the echo of the turntable's centre."""
    spacing_ps = config.layers[0].tap_spacing_ps
    half = int(WINDOW_PS / 2 // spacing_ps) * oversampling
    return np.arange(-half, half + 1) * spacing_ps * 1e-12 / oversampling


def simulate_echoes(
    config: RadarConfig,
    labels: Array,
    angles_deg: Array,
    outlines_m: Sequence[Array] = tuple(LETTERS.values()),
    oversampling: int = 1,
) -> Array:
    """Ideal echo power as (scenes, antenna pairs, samples), in units of the reference reflector's."""
    time_s, pulse = sample_times_s(config, oversampling), config.pulse

    def scenes(outline_m: Array, turned_deg: Array) -> Array:
        facets = facet_echoes(outline_m, turned_deg.ravel())
        return echo_power(*facets, time_s, pulse.centre_ghz * 1e9, pulse.bandwidth_ghz * 1e9)

    return _traced(scenes, labels, angles_deg, outlines_m, time_s.size)


def imperfect_echoes(
    config: RadarConfig,
    labels: Array,
    angles_deg: Array,
    outlines_m: Sequence[Array],
    rng: np.random.Generator,
    oversampling: int = 1,
) -> Array:
    """The same as a bench would see them, with a new room and new receivers for each scene."""
    time_s, pulse, pairs = sample_times_s(config, oversampling), config.pulse, len(ANTENNA_ANGLES_DEG)

    def either_way(half_width: float, *shape: int) -> Array:
        return rng.uniform(-half_width, half_width, shape)

    def scenes(outline_m: Array, turned_deg: Array) -> Array:
        views = turned_deg.size
        sized_m = outline_m * (1 + either_way(_SIZE, 1))
        delays_s, amplitudes = facet_echoes(sized_m, turned_deg.ravel())
        # The reflector is misplaced too, and that moves the origin of time for both antenna pairs.
        origin_m = either_way(_PLACEMENT_M, *turned_deg.shape).mean(axis=1).repeat(pairs)
        delays_s += 2 * (either_way(_PLACEMENT_M, views) - origin_m)[:, None] / LIGHT_M_PER_S
        delays_s = np.hstack([delays_s, either_way(time_s[-1], views, _CLUTTER_POINTS)])
        amplitudes = np.hstack([amplitudes, rng.uniform(*_CLUTTER, (views, _CLUTTER_POINTS))])
        ideal = echo_power(delays_s, amplitudes, time_s, pulse.centre_ghz * 1e9, pulse.bandwidth_ghz * 1e9)

        drive = rng.uniform(*_DRIVE_RAD, (views, 1)) * 10 ** (either_way(_ANTENNA_DB, views, 1) / 20)
        limit = rng.uniform(*_RECEIVER_LIMIT_RAD, (views, 1))
        power, unit = (single_sideband(limit * np.tanh(size * drive / limit)) for size in (np.sqrt(ideal), 1))
        return np.asarray(power / unit * (1 + either_way(_POWER_UNIT, views, 1)))

    return _traced(scenes, labels, angles_deg, outlines_m, time_s.size)


def _traced(
    scenes: Callable[[Array, Array], Array], labels: Array, angles_deg: Array, outlines_m: Sequence[Array], samples: int
) -> Array:
    """`scenes` takes an outline and its angles as (scenes, antenna pairs), and gives a row for each of those."""
    turned_deg = np.add.outer(angles_deg, ANTENNA_ANGLES_DEG)
    echoes = np.empty((*turned_deg.shape, samples), np.float32)
    for label, outline_m in enumerate(outlines_m):
        rows = np.flatnonzero(labels == label)
        group = min(_SCENES_OF_A_SIZE, rows.size // _SCENES_OF_A_SIZE + 1)  # a small set needs many sizes too
        for first in range(0, rows.size, group):
            some = rows[first : first + group]
            echoes[some] = scenes(outline_m, turned_deg[some]).reshape(some.size, -1, samples)
    return echoes
