"""The radar study's targets: the paper's letters, and outlines of one's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..drivers.errors import InputError
from ..physics.echoes import LETTERS
from ..physics.units import Array

Target = tuple[str, list[list[float]] | None]  # a name, and an outline in metres unless it is one of the letters

TARGETS = tuple(LETTERS)
_MOST_TARGETS, _MOST_POINTS, _LONGEST_NAME = 12, 200, 24
_REACH_M, _SHORTEST_M, _LONGEST_M = 0.6, 0.05, 5.0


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
