"""The echo simulator: targets, their ideal echoes, and echoes in rooms and receivers made of typical parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..drivers.errors import InputError
from ..lab.config_benches import RadarConfig
from ..physics.echoes import ANTENNA_ANGLES_DEG, LETTERS, echo_fields, echo_power, facet_echoes, sub_echoes
from ..physics.modulators import single_sideband
from ..physics.units import LIGHT_M_PER_S, Array

Target = tuple[str, list[list[float]] | None]  # a name, and an outline in metres unless it is one of the letters

TARGETS = tuple(LETTERS)
WINDOW_PS = 9200  # holds the round trip across any target, at any angle
_MOST_TARGETS, _MOST_POINTS, _LONGEST_NAME = 12, 200, 24
_REACH_M, _SHORTEST_M, _LONGEST_M = 0.6, 0.05, 5.0

# Tolerances of typical parts. One number is the half width of a uniform draw, and two are its ends.
_PLACEMENT_M, _SIZE, _ANTENNA_DB, _POWER_UNIT = 0.025, 0.04, 2.5, 0.2
_CLUTTER_POINTS, _CLUTTER = 6, (0.0, 0.12)  # in amplitudes of the reference reflector
_DRIVE_RAD, _RECEIVER_LIMIT_RAD = (0.7, 1.1), (1.3, 1.8)  # the modulator's phase off the reflector, and at most
_SCENES_OF_A_SIZE = 50  # traced together, for speed


def check_targets(targets: Sequence[Any]) -> list[Target]:
    """Each is given as a letter, or as a name and its points."""
    if not 2 <= len(targets) <= _MOST_TARGETS:
        raise InputError(f"there must be from 2 to {_MOST_TARGETS} targets, not {len(targets)}")
    checked: dict[str, list[list[float]] | None] = {}
    for target in targets:
        pair = (target, None) if isinstance(target, str) else target
        if not (isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)):
            raise InputError("a target must be a letter, or a pair of a name and its points")
        name, points = pair
        if points is None and name not in LETTERS:
            raise InputError(f"the target {name!r} needs an outline, since it is none of {', '.join(LETTERS)}")
        if not (name[:1].isalnum() and name.isprintable() and len(name) <= _LONGEST_NAME):
            rule = f"start with a letter or digit, and have up to {_LONGEST_NAME} printable characters"
            raise InputError(f"the target's name {name[:60]!r} must {rule}")
        if name in checked or name == "reflector":
            raise InputError(f"the name {name} is taken; give that target another")
        checked[name] = None if points is None else _check_outline(name, points).tolist()
    return list(checked.items())


def _check_outline(name: str, points: object) -> Array:
    try:
        outline_m = np.asarray(points)
    except ValueError:
        outline_m = np.empty(0)
    if outline_m.dtype.kind not in "iuf" or outline_m.shape[1:] != (2,) or not np.isfinite(outline_m).all():
        raise InputError(f"the outline of {name} must be rows of two finite numbers, x and y")
    if not 2 <= len(outline_m) <= _MOST_POINTS:
        raise InputError(f"the outline of {name} must have from 2 to {_MOST_POINTS} points, not {len(outline_m):,}")
    outline_m = outline_m.astype(float)
    if (reach_m := np.hypot(*outline_m.T).max()) > _REACH_M:
        raise InputError(
            f"the outline of {name} reaches {reach_m:.4g} m from the turntable's centre, and the limit is "
            f"{_REACH_M} m; give its points in metres, around 0, 0"
        )
    edges_m = np.hypot(*np.diff(outline_m, axis=0).T)
    if not _SHORTEST_M <= edges_m.sum() <= _LONGEST_M:
        lengths = f"from {_SHORTEST_M} to {_LONGEST_M:g} m long, not {edges_m.sum():.3g} m"
        raise InputError(f"the outline of {name} must be {lengths}")
    return np.asarray(outline_m[np.append(True, edges_m > 1e-9)])  # a repeated point has no direction


def outlines_of(targets: Sequence[Target]) -> list[Array]:
    return [LETTERS[name] if points is None else np.array(points) for name, points in targets]


def spread_scenes(rng: np.random.Generator, count: int, targets: int) -> tuple[Array, Array]:
    """Labels and angles, target by target so that the operator swaps targets as seldom as possible."""
    return np.sort(np.arange(count) % targets), rng.uniform(0, 360, count).round(1)


def draw_scenes(rng: np.random.Generator, per_target: int) -> tuple[Array, Array]:
    """The same for the four letters."""
    return spread_scenes(rng, per_target * len(TARGETS), len(TARGETS))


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

    def echo(label: int, angle_deg: float) -> Array:
        delays_s, amplitudes = sub_echoes(outlines_m[label], angle_deg)
        return echo_power(delays_s, amplitudes, time_s, pulse.centre_ghz * 1e9, pulse.bandwidth_ghz * 1e9)

    scenes = zip(labels, angles_deg, strict=True)
    return np.array([[echo(label, angle + view) for view in ANTENNA_ANGLES_DEG] for label, angle in scenes])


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
        views = turned_deg.size * pairs
        sized_m = outline_m * (1 + either_way(_SIZE, 1))
        delays_s, amplitudes = facet_echoes(sized_m, np.add.outer(turned_deg, ANTENNA_ANGLES_DEG).ravel())
        # The reflector is misplaced too, and that moves the origin of time for both antenna pairs.
        origin_m = either_way(_PLACEMENT_M, turned_deg.size, pairs).mean(axis=1).repeat(pairs)
        delays_s += 2 * (either_way(_PLACEMENT_M, views) - origin_m)[:, None] / LIGHT_M_PER_S
        delays_s = np.hstack([delays_s, either_way(time_s[-1], views, _CLUTTER_POINTS)])
        amplitudes = np.hstack([amplitudes, rng.uniform(*_CLUTTER, (views, _CLUTTER_POINTS))])
        fields = echo_fields(delays_s, amplitudes, time_s, pulse.centre_ghz * 1e9, pulse.bandwidth_ghz * 1e9)

        drive = rng.uniform(*_DRIVE_RAD, (views, 1)) * 10 ** (either_way(_ANTENNA_DB, views, 1) / 20)
        limit = rng.uniform(*_RECEIVER_LIMIT_RAD, (views, 1))
        power, unit = (single_sideband(limit * np.tanh(size * drive / limit)) for size in (np.abs(fields), 1))
        return np.reshape(power / unit * (1 + either_way(_POWER_UNIT, views, 1)), (-1, pairs, time_s.size))

    echoes = np.empty((labels.size, pairs, time_s.size), np.float32)
    for label, outline_m in enumerate(outlines_m):
        rows = np.flatnonzero(labels == label)
        group = min(_SCENES_OF_A_SIZE, rows.size // _SCENES_OF_A_SIZE + 1)  # a small set needs many sizes too
        for first in range(0, rows.size, group):
            echoes[rows[first : first + group]] = scenes(outline_m, angles_deg[rows[first : first + group]])
    return echoes
