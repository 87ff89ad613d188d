"""Figures for a run that has none of its own: a sweep, a user's procedure, or any run that is unfinished."""

from typing import Any

import numpy as np
import xarray

from ..lab import StoredRun
from ..lab.labels import axis_label
from ..physics.units import Array
from .plot_parts import Plots, grid
from .thinning import extremes

_MOST_FIGURES, _MOST_LINES, _MOST_POINTS, _MOST_CELLS = 12, 8, 4000, 1200


def general(run: StoredRun) -> Plots:
    data = run.dataset()
    shown = [item for item in data.data_vars.values() if item.dtype.kind in "biufc" and np.isfinite(item.values).any()]
    shown = [item for item in shown if item.ndim]
    # What never changes, such as a spectrum's resolution, is drawn only if there is nothing else.
    shown = [item for item in shown if np.nanmin(item.values) != np.nanmax(item.values)] or shown
    for item in shown[:_MOST_FIGURES]:
        caption, figure = _figure(item)
        if len(shown) > _MOST_FIGURES and item is shown[_MOST_FIGURES - 1]:
            caption += f" An export has {len(shown) - _MOST_FIGURES} more arrays."
        yield caption, figure


def _figure(item: xarray.DataArray) -> tuple[str, Any]:
    label, fixed = _label(item.name), []
    if item.dtype.kind == "c":
        item, label = abs(item), f"{label}, magnitude"
    while item.ndim > 2 or (item.ndim == 2 and 1 in item.shape):
        dim = item.dims[item.shape.index(1) if 1 in item.shape else 0]
        index = int(item.notnull().any([other for other in item.dims if other != dim]).values.argmax())
        name, values = _along(item, dim)
        fixed.append(f"{_label(name)} = {_brief(values[index])}")
        item = item.isel({dim: index})
    figure, ((axis,),) = grid(1, 1, 3.6)
    if item.ndim == 2 and min(item.shape) > _MOST_LINES:
        _map(axis, item, label)
    else:
        _lines(axis, item, label)
    caption = f"{label} against {' and '.join(_label(_along(item, dim)[0]) for dim in item.dims)}"
    caption += f", at {', '.join(fixed)}." if fixed else "."
    return caption.replace(r"\$", "$") + " Blanks were not measured." * bool(np.isnan(item.values).any()), figure


def _lines(axis: Any, item: xarray.DataArray, label: str) -> None:
    if item.ndim == 2 and item.shape[0] > _MOST_LINES:
        item = item.transpose()
    # A trace whose times differ from point to point has them as a coordinate of its own shape.
    own = [name for name, each in item.coords.items() if each.ndim == 2 and str(name).endswith(("time_s", "_nm"))]
    name, x = _along(item, item.dims[-1])
    for index, y in enumerate(np.atleast_2d(item.values)):
        if own:
            name, x = str(own[0]), item[own[0]].transpose(*item.dims).values[index]
        kept, at = extremes(y, _MOST_POINTS), _placed(axis.xaxis, x)
        style = ".-" if len(y) <= 200 else "-"
        axis.plot(at[kept], y[kept], style if _ordered(at) else ".", linewidth=1, markersize=4)
    if item.ndim == 2:
        title, values = _along(item, item.dims[0])
        axis.figure.legend(
            axis.lines, map(_brief, values), title=_label(title), loc="outside right upper", frameon=False
        )
    axis.set(xlabel=_label(name), ylabel=label)


def _map(axis: Any, item: xarray.DataArray, label: str) -> None:
    item = item.isel({dim: slice(None, None, -(-size // _MOST_CELLS)) for dim, size in item.sizes.items()})
    places = []
    for dim, side in zip(item.dims, (axis.yaxis, axis.xaxis), strict=True):
        name, values = _along(item, dim)
        ordered = values.dtype.kind in "UO" or _ordered(values)
        places.append(_placed(side, values) if ordered else np.arange(len(values)))
        side.set_label_text(_label(name) if ordered else f"{_label(dim)}: position in the order taken")
    mesh = axis.pcolormesh(places[1], places[0], item.values.astype(float), shading="nearest")
    axis.figure.colorbar(mesh, label=label)


def _along(item: xarray.DataArray, dim: Any) -> tuple[str, Array]:
    """What to plot against: the dimension's coordinate, or else the only input that changes along it."""
    inputs = [each for name, each in item.coords.items() if each.dims == (dim,) and not str(name).endswith("bench_s")]
    changing = [each for each in inputs if each.dtype.kind in "iuf" and len(np.unique(each.values)) > 1]
    found = changing[0] if dim not in item.coords and len(changing) == 1 else item[dim]
    return str(found.name), found.values


def _placed(side: Any, values: Array) -> Array:
    """Numbers stand at their values, and anything else at its position."""
    if values.dtype.kind in "iuf":
        if values.dtype.kind != "f":
            side.get_major_locator().set_params(integer=True)
        return values
    ticks = np.arange(0, len(values), -(-len(values) // 12))
    side.set_ticks(ticks, [_brief(value) for value in values[ticks]])
    return np.arange(len(values))


def _ordered(values: Array) -> bool:
    steps = np.diff(values.astype(float)) if values.dtype.kind in "iuf" else np.zeros(1)
    return bool((steps > 0).all() or (steps < 0).all())


def _label(name: object) -> str:
    return axis_label(str(name)).replace("$", r"\$")  # matplotlib would read it as mathematics


def _brief(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, np.floating) else str(value)[:24].replace("$", r"\$")
