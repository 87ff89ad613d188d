"""Stored steps as labelled arrays. What was not measured is NaN, or empty text."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from operator import attrgetter
from types import NoneType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..drivers.errors import InputError
from ..physics.units import Array
from .labels import quantity_and_unit, unused

if TYPE_CHECKING:
    import xarray

    from .runs import Step

Variables = dict[str, tuple[tuple[str, ...], Array]]
_MOST_VALUES, _BATCH = 500_000_000, 200


class Leaf(NamedTuple):
    """A number, a text or an array. A spectrum or a trace has an `axis` too."""

    name: str
    value: Any
    axis_name: str = ""
    axis: Any = None


def leaves(value: Any, name: str = "", default: str = "reading") -> Iterator[Leaf]:
    """Take a stored value apart. The keys that lead to each part make its name."""
    prefix = f"{name}_" if name else ""
    if isinstance(value, list):
        value = _rectangular(value)
    if not isinstance(value, dict):
        if value is not None:
            yield Leaf(name or default, value)
    elif value.keys() == {"wavelength_nm", "power_mw", "resolution_nm"} and _is_line(value["power_mw"]):
        along = np.shape(value["wavelength_nm"]) == value["power_mw"].shape
        axis = (f"{prefix}wavelength_nm", np.asarray(value["wavelength_nm"])) if along else ()
        yield Leaf(f"{prefix}power_mw", value["power_mw"], *axis)
        yield from leaves(value["resolution_nm"], f"{prefix}resolution_nm")
    elif value.keys() - {"triggered_s"} == {"volts", "start_s", "step_s"} and isinstance(value["volts"], np.ndarray):
        time_s = np.asarray(value["start_s"])[..., None] + value["step_s"] * np.arange(value["volts"].shape[-1])
        yield Leaf(f"{prefix}volts", value["volts"], f"{prefix}time_s", np.broadcast_to(time_s, value["volts"].shape))
        yield from leaves(value.get("triggered_s"), f"{prefix}triggered_s")
    else:
        for key, item in value.items():
            yield from leaves(item, prefix + key, default)


def labelled(variables: Variables, coordinates: Variables | None = None) -> "xarray.Dataset":
    import xarray

    def with_units(group: Variables) -> dict[str, Any]:
        found = {}
        for name, (dims, values) in group.items():
            quantity, unit = quantity_and_unit(name)
            found[name] = (tuple(dims), values, {"long_name": quantity, "units": unit} if unit else {})
        return found

    return xarray.Dataset(with_units(variables), with_units(coordinates or {}))


def on_grid(settings: dict[str, Array], steps: Iterable["Step"]) -> "xarray.Dataset":
    """A sweep's steps, without their inputs. Each setting that has several values is a dimension."""
    sheet, sizes = _Sheet(), dict[str, int]()
    for name, values in settings.items():
        dims = (name,) if values.ndim == 1 else index_names(name, values.ndim)
        sheet.coordinates[name] = (dims, values)
        sheet.taken |= {name, *dims}
        sizes |= {dims[0]: len(values)} if dims else {}
    table = _Table()
    for batch in _batches(steps):
        table.extend(batch, "reading")
    sheet.add(table, sizes)
    return labelled(sheet.variables, sheet.coordinates)


def in_order(steps: Iterable["Step"]) -> "xarray.Dataset":
    """Any steps along `step`, with their inputs as coordinates. With several names, each prefixes its own."""
    sheet, tables = _Sheet(), defaultdict[str, _Table](_Table)
    for batch in _batches(steps):
        for name, alike in groupby(batch, attrgetter("name")):
            tables[name].extend(list(alike), name)
    for name, table in tables.items():
        owner = name if len(tables) > 1 else ""
        sheet.add(table, {sheet.claim("step", owner): len(table.bench_s)}, owner)
    return labelled(sheet.variables, sheet.coordinates)


def _batches(steps: Iterable["Step"]) -> Iterator[list["Step"]]:
    left = iter(steps)
    while batch := list(islice(left, _BATCH)):
        yield batch


def _plain_columns(values: Sequence[Any], default: str) -> dict[str, Sequence[Any]] | None:
    """What `leaves` would give, by name, if each value is a number, a text, or a dict of the same such things."""
    kinds, columns = set(map(type, values)), {default: values}
    if kinds == {NoneType}:
        return {}
    if kinds == {dict} and len(set(map(tuple, values))) == 1 and "" not in values[0]:
        columns = dict(zip(values[0], zip(*map(dict.values, values), strict=True), strict=True))
    found = (set(map(type, column)) for column in columns.values())
    return columns if all(each <= {float, int, bool} or each == {str} for each in found) else None


def _is_line(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 1


def _rectangular(items: list[Any]) -> Any:
    """As one array if they make one, and otherwise by position."""
    try:
        whole = np.array([math.nan if item is None else item for item in items])
        if whole.dtype.kind in "biufc" or all(isinstance(item, str) for item in np.array(items, object).flat):
            return whole
    except ValueError:
        pass
    return {str(index): item for index, item in enumerate(items)}


def index_names(name: str, count: int) -> tuple[str, ...]:
    return (f"{name}_index",) if count == 1 else tuple(f"{name}_index_{index}" for index in range(count))


@dataclass
class _Column:
    rows: "array[int]" = field(default_factory=partial(array, "q"))
    values: list[Any] = field(default_factory=list)
    axes: list[Array] = field(default_factory=list)


class _Table:
    def __init__(self) -> None:
        self.bench_s = array("d")
        self.columns: dict[tuple[Any, ...], _Column] = defaultdict(_Column)

    def extend(self, steps: list["Step"], default: str) -> None:
        bench_s, _, inputs, values = zip(*steps, strict=True)
        asked, read = _plain_columns(inputs, "reading"), _plain_columns(values, default)
        if asked is None or read is None:
            for step in steps:
                self._add(step.bench_s, leaves(step.inputs), leaves(step.value, default=default))
            return
        rows = range(len(self.bench_s), len(self.bench_s) + len(steps))
        self.bench_s.extend(bench_s)
        for is_input, group in ((True, asked), (False, read)):
            for name, each in group.items():
                column = self.columns[is_input, name, "", 0, type(each[0]) is str]
                column.rows.extend(rows)
                column.values.extend(each)

    def _add(self, bench_s: float, inputs: Iterable[Leaf], readings: Iterable[Leaf]) -> None:
        row = len(self.bench_s)
        self.bench_s.append(bench_s)
        for is_input, group in ((True, inputs), (False, readings)):
            for name, value, axis_name, axis in group:
                # Values that one array cannot hold get a column each, as do two parts whose keys join to one name.
                kind = (
                    (value.ndim, value.dtype.kind == "U") if isinstance(value, np.ndarray) else (0, type(value) is str)
                )
                key: tuple[Any, ...] = (is_input, name, axis_name, *kind)
                while (column := self.columns[key]).rows and column.rows[-1] == row:
                    key = (*key, "again")
                column.rows.append(row)
                column.values.append(value)
                if axis_name:  # mostly the same each time, and then kept once
                    same = column.axes and np.array_equal(axis, column.axes[0])
                    column.axes.append(column.axes[0] if same else axis)


class _Sheet:
    """Variables and coordinates, none of which takes another's name."""

    def __init__(self) -> None:
        self.variables: Variables = {}
        self.coordinates: Variables = {}
        self.taken: set[str] = set()

    def claim(self, name: str, owner: str = "") -> str:
        self.taken.add(name := unused(name if owner in ("", name) else f"{owner}_{name}", self.taken))
        return name

    def add(self, table: _Table, sizes: dict[str, int], owner: str = "") -> None:
        outer, shape = tuple(sizes), tuple(sizes.values())
        for (is_input, name, axis_name, ndim, *_), column in table.columns.items():
            name = self.claim(name, owner)
            axis_name = axis_name and self.claim(axis_name, owner)
            if ndim == 1 and axis_name and all(axis is column.axes[0] for axis in column.axes):
                inner: tuple[str, ...] = (axis_name,)
                self.coordinates[axis_name] = (inner, column.axes[0])
            else:
                inner = tuple(map(self.claim, index_names(name, ndim)))
                if axis_name:
                    self.coordinates[axis_name] = (outer + inner, _stacked(column.rows, column.axes, shape))
            group = self.coordinates if is_input else self.variables
            group[name] = (outer + inner, _stacked(column.rows, column.values, shape))
        bench_s = np.append(table.bench_s, np.full(math.prod(shape) - len(table.bench_s), np.nan)).reshape(shape)
        self.coordinates[self.claim("bench_s", owner)] = (outer, bench_s)


def _stacked(rows: Sequence[int], values: list[Any], outer: tuple[int, ...]) -> Array:
    count, shapes = math.prod(outer), {value.shape if isinstance(value, np.ndarray) else () for value in values}
    inner = tuple(map(max, zip(*shapes, strict=True)))
    if count * math.prod(inner) > _MOST_VALUES:
        raise InputError(f"{count:,} readings of the shape {inner} are too many for one array; go through `steps()`")
    block = np.array(values) if len(shapes) < 2 else None
    if block is not None and block.dtype == object:  # whole numbers beyond 64 bits
        block = np.array([float(value) if type(value) is int else value for value in values])
    if block is not None and len(rows) == count:
        return block.reshape(outer + inner)
    dtype = np.result_type(*{value.dtype for value in values}) if block is None else block.dtype
    gap = {"U": "", "c": complex(math.nan, math.nan)}.get(dtype.kind, math.nan)
    filled = np.full((count, *inner), gap, dtype if dtype.kind in "Ufc" else float)
    if block is None:
        for row, value in zip(rows, values, strict=True):
            filled[row, ...][tuple(slice(size) for size in value.shape)] = value
    else:
        filled[np.array(rows, int)] = block
    return filled.reshape(outer + inner)
