"""Curves of a run that may still be growing, from a bounded number of its steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..lab import StoredRun
from ..lab.datasets import Leaf, leaves
from ..lab.labels import axis_label
from ..lab.runs import Step
from ..physics.units import Array
from .thinning import extremes

_MOST_STEPS, _MOST_PLOTS, _MOST_LINES, _MOST_POINTS = 400, 6, 8, 1200


@dataclass(frozen=True)
class _Digest:
    """What is kept of a step: its small parts, and of each long array the mean."""

    bench_s: float
    name: str
    inputs: dict[str, float]
    readings: dict[str, Array]


class LivePlots:
    """Follows one run. A step is read once, and a long run is thinned to evenly spaced steps."""

    def __init__(self) -> None:
        self._kept: dict[int, _Digest] = {}

    def of(self, run: StoredRun) -> list[dict[str, Any]]:
        newest, count = max(self._kept, default=0), run.step_count()
        ends = dict(run.steps_at([newest, count]))
        if newest and (newest not in ends or ends[newest].bench_s != self._kept[newest].bench_s):
            self._kept.clear()  # they were withdrawn
        if count not in ends:
            return []
        stride = 1
        while count > stride * _MOST_STEPS:
            stride *= 3  # odd, so that two kinds of step that take turns both stay in view
        wanted = sorted({*range(1, count, stride), count})
        fresh = {number: _digest(step) for number, step in run.steps_at([n for n in wanted if n not in self._kept])}
        known = self._kept | fresh
        self._kept = {number: known[number] for number in wanted if number in known}
        latest = ends[count]
        plots = [_latest(leaf, count) for leaf in _numeric(latest) if np.size(leaf.value) > _MOST_LINES]
        plots = plots[: _MOST_PLOTS // 2]
        for name in dict.fromkeys(each.name for each in reversed(self._kept.values())):
            if len(plots) < _MOST_PLOTS:
                plots += _histories({n: each for n, each in self._kept.items() if each.name == name}, name, stride)
        return plots[:_MOST_PLOTS]


def _numeric(step: Step) -> list[Leaf]:
    found = []
    for leaf in leaves(step.value, default="reading" if step.name == "point" else step.name):
        value = np.asarray(leaf.value)
        if value.size and value.dtype.kind == "c":
            found.append(leaf._replace(name=f"magnitude_of_{leaf.name}", value=np.abs(value)))
        elif value.size and value.dtype.kind in "biuf":
            found.append(leaf._replace(value=value.astype(float)))
    return found


def _digest(step: Step) -> _Digest:
    inputs = {leaf.name: float(leaf.value) for leaf in leaves(step.inputs) if isinstance(leaf.value, int | float)}
    readings = {}
    for name, value, *_ in _numeric(step):
        small = value.size <= _MOST_LINES
        readings[name if small else f"mean_{name}"] = value.ravel() if small else value.mean(keepdims=True).ravel()
    return _Digest(step.bench_s, step.name, inputs, readings)


def _latest(leaf: Leaf, number: int) -> dict[str, Any]:
    along = leaf.axis_name and leaf.value.ndim == 1
    y = leaf.value.ravel()
    x, kept = leaf.axis if along else np.arange(y.size), extremes(y, _MOST_POINTS)
    return _plot(f"Step {number:,}", leaf.axis_name if along else "element", leaf.name, x[kept], [y[kept]])


def _histories(steps: dict[int, _Digest], name: str, stride: int) -> list[dict[str, Any]]:
    last, plots = steps[max(steps)], []
    changing = [key for key in last.inputs if len({each.inputs.get(key) for each in steps.values()}) > 1]
    against = changing[0] if len(changing) == 1 else None
    x = np.array([each.inputs.get(against, np.nan) if against else n for n, each in steps.items()], float)
    title = f"Each {name}" if stride == 1 else f"One {name} in {stride:,}"
    for key, value in last.readings.items():
        found = (each.readings.get(key, np.empty(0)) for each in steps.values())
        y = np.array([each if each.size == value.size else value * np.nan for each in found])
        if len(last.readings) == 1 or (y != y[0]).any():
            plots.append(_plot(title, against or "step", key, x, list(y.T)))
    return plots


def _plot(title: str, x_name: str, y_name: str, x: Array, lines: list[Array]) -> dict[str, Any]:
    def listed(values: Array) -> list[float | None]:  # JSON has no NaN
        return list(np.where(np.isfinite(values), values.astype(object), np.array(None)))

    labels = {"title": title, "x_label": axis_label(x_name), "y_label": axis_label(y_name)}
    joined = len(x) > 1 and bool((np.diff(x) > 0).all() or (np.diff(x) < 0).all())
    return labels | {"x": listed(x), "lines": [listed(y) for y in lines], "joined": joined}
