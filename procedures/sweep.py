"""Any readings on a grid of any settings."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..drivers.errors import InputError
from ..lab import Result, Run
from ..physics.units import Array

_MOST_POINTS = 100_000_000


def checked_settings(settings: dict[str, Any]) -> dict[str, Array]:
    """Each as an array whose first axis is swept. A single value stays fixed."""
    found = {}
    for name, values in settings.items():
        try:
            found[name] = array = np.array(values)
        except ValueError:
            raise InputError(f"the values of {name} must all have the same shape") from None
        mixed = array.dtype.kind == "U" and not all(isinstance(item, str) for item in np.array(values, object).flat)
        if mixed or array.dtype.kind not in "biufcU":
            raise InputError(f"{name} must be a list or an array, all of numbers or all of text, not {values!r:.60}")
        if not array.size:
            raise InputError(f"{name} has no values")
        if array.dtype.kind in "fc" and not np.isfinite(array).all():
            raise InputError(f"the values of {name} must be finite")
    if not any(array.ndim for array in found.values()):
        raise InputError("a sweep needs a setting with a list of values, such as heater_v=[0, 1, 2]")
    if (count := _count(found)) > _MOST_POINTS:
        raise InputError(f"a sweep may have {_MOST_POINTS:,} points, and this grid has {count:,}")
    return found


def sweep_grid(run: Run, measure: Callable[..., Any], settings: dict[str, Array]) -> Result:
    """The readings stay in the journal alone, so that memory does not grow with the sweep."""

    def read(point: dict[str, Any]) -> Any:
        if (value := measure(**point)) is None and not run.steps_done:
            raise InputError("the sweep's function returned nothing; it must return its readings")
        return value

    run.note(swept=list(settings))
    run.stage("Sweeping", _count(settings))
    for point in _points(list(settings.items()), {}):
        run.step_with("point", partial(read, point), point)
    return Result({"points": run.steps_done})


def _count(settings: dict[str, Array]) -> int:
    return math.prod(len(values) for values in settings.values() if values.ndim)


def _points(settings: list[tuple[str, Array]], outer: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The last setting changes fastest."""
    (name, values), *inner = settings
    for index in range(len(values) if values.ndim else 1):
        point = outer | {name: values[index].copy() if values.ndim > 1 else values.item(index)}
        if inner:
            yield from _points(inner, point)
        else:
            yield point
