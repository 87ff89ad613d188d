"""A user's table as features and labels. A column of words takes one feature for each of its values but the first."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..drivers.errors import InputError
from ..drivers.tables import Records, as_number
from ..physics.units import Array

MAX_ROWS, MAX_FEATURES, MAX_CLASSES, LEAST_PER_CLASS = 100_000, 64, 32, 5
_LABEL_NAMES = ("label", "class", "target", "species")


@dataclass(frozen=True)
class Column:
    name: str
    values: tuple[str, ...] = ()  # of a column of words

    @property
    def width(self) -> int:
        return len(self.values) - 1 if self.values else 1


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    label: Column
    features: Array
    labels: Array
    dropped: int = 0


def labelled(records: Records, label: str | None, ignore: Sequence[str] = (), drop_incomplete: bool = False) -> Table:
    """Columns are given by name, or by number from 1."""
    if not records.rows:
        raise InputError(f"{records.source} has no rows of data")
    used = sorted(set(range(len(records.names))) - {_find(records, name) for name in ignore})
    used = [n for n in used if any(records.cells(n))]
    at = _guess_label(records, used) if label is None else _find(records, label)
    if not (used := [n for n in used if n != at]):
        raise InputError(f"{records.source} has no column of features besides the label")
    keys = Counter(_name_key(records.names[n]) for n in [*used, at] if records.names[n])
    if twice := [key for key, count in keys.items() if count > 1]:
        raise InputError(f"{records.source} has two columns named {twice[0]!r}; rename one")
    kept = _complete(records, [*used, at], drop_incomplete, ", or pass --drop-incomplete")
    classes = Column(_name(kept, at), _values(kept, at))
    if not 2 <= len(classes.values) <= MAX_CLASSES:
        count = f"{len(classes.values):,} different values"
        raise InputError(f"{kept.source}: the label, {classes.name}, has {count}; it needs 2 to {MAX_CLASSES}")
    labels = _codes(kept, at, classes)
    if (counts := np.bincount(labels)).min() < LEAST_PER_CLASS:
        line, name = kept.rows[int(np.argmax(labels == counts.argmin()))][0], classes.values[counts.argmin()]
        needed = f"each class needs {LEAST_PER_CLASS} rows"
        raise InputError(f"{kept.source}, line {line}: {needed}, and {name[:30]!r} has {counts.min()}")
    found = {n: column for n in used if (column := _column(kept, n)).width}  # one word throughout tells nothing
    used, columns = list(found), tuple(found.values())
    if not 1 <= (width := sum(column.width for column in columns)) <= MAX_FEATURES:
        raise InputError(f"{kept.source} has {width:,} features, and may have 1 to {MAX_FEATURES}{widest(columns)}")
    return Table(columns, classes, _encode(kept, used, columns), labels, len(records.rows) - len(kept.rows))


def unlabelled(records: Records, columns: Sequence[Column], label: Column) -> tuple[Array, Array | None]:
    """The features of new rows, and their labels if every row has a known one."""
    keys, at = [_name_key(name) for name in records.names], None
    if any(keys):
        for column in columns:
            if (count := keys.count(_name_key(column.name))) != 1:
                wanted = ", ".join(column.name for column in columns)
                raise InputError(f"{records.source} has {count} columns named {column.name}; the model needs {wanted}")
        used = [keys.index(_name_key(column.name)) for column in columns]
        at = keys.index(_name_key(label.name)) if _name_key(label.name) in keys else None
    elif len(keys) == len(columns):
        used = list(range(len(keys)))
    else:
        raise InputError(f"{records.source} has no header, so it must have the model's {len(columns)} columns alone")
    features = _encode(_complete(records, used, False, ""), used, columns)
    if at is None or not set(map(_key, set(records.cells(at)))) <= set(map(_key, label.values)):
        return features, None
    return features, _codes(records, at, label)


def widest(columns: Sequence[Column]) -> str:
    """Advice on a column of words that takes many features."""
    most = max(columns, key=lambda column: column.width, default=Column(""))
    return f" ({most.name} takes {most.width:,}, one for each value but the first; see --ignore)" * (most.width > 1)


def _key(cell: str) -> str | float:
    number = as_number(cell)
    return unicodedata.normalize("NFKC", cell).casefold().rstrip(".") if number is None else number


def _name_key(name: str) -> str:
    """`Bill length (mm)` and `bill_length_mm` are one name."""
    return re.sub(r"[\s_.()\[\]]", "", unicodedata.normalize("NFC", name).casefold())


def _name(records: Records, column: int) -> str:
    return records.names[column] or f"column {column + 1}"


def _find(records: Records, name: str) -> int:
    names = [_name(records, n) for n in range(len(records.names))]
    found = [n for n, other in enumerate(names) if _name_key(other) == _name_key(name)]
    found = found or [n for n in range(len(names)) if name == str(n + 1)]
    if len(found) != 1:
        raise InputError(f"{records.source} has {len(found)} columns named {name}; it has {', '.join(names[:70])}")
    return found[0]


def _guess_label(records: Records, used: list[int]) -> int:
    named = [n for n in used if _name_key(records.names[n]) in _LABEL_NAMES]
    if len(found := named or [n for n in used if not records.is_numeric(n)]) != 1:
        names = ", ".join(_name(records, n) for n in used[:70])
        raise InputError(f"{records.source}: which column is the label? Give --label, from: {names}")
    return found[0]


def _complete(records: Records, used: list[int], drop: bool, advice: str) -> Records:
    rows = []
    for line, cells in records.rows:
        if (gap := next((n for n in used if not cells[n]), None)) is None:
            rows.append((line, cells))
        elif not drop:
            raise InputError(f"{records.source}, line {line}: {_name(records, gap)} is missing; fill it in{advice}")
    if not 1 <= len(rows) <= MAX_ROWS:
        raise InputError(f"{records.source} has {len(rows):,} complete rows, and may have 1 to {MAX_ROWS:,}")
    return replace(records, rows=rows)


def _column(records: Records, at: int) -> Column:
    if records.is_numeric(at):
        return Column(_name(records, at))
    values = _values(records, at)
    units = {re.sub(r"[-+−]?\d[\d.,]*", "", value, count=1) for value in values}
    if len(units) == 1 and len(values) > 2 and not values[0][0].isalpha():  # as words, they would lose their order
        line, cells = records.rows[0]
        raise InputError(f"{records.source}, line {line}: write {cells[at][:30]!r} as a plain number, with no unit")
    return Column(_name(records, at), values)


def _values(records: Records, column: int) -> tuple[str, ...]:
    """In order, whatever their letter case, each in its most frequent spelling."""
    spelt = {_key(cell): cell for cell, _ in reversed(Counter(records.cells(column)).most_common())}
    return tuple(spelt[key] for key in sorted(spelt, key=lambda key: (isinstance(key, str), key)))


def _codes(records: Records, at: int, column: Column) -> Array:
    codes = {_key(value): code for code, value in enumerate(column.values)}
    found = {cell: codes.get(_key(cell)) for cell in set(records.cells(at))}
    for line, cells in records.rows:
        if found[cells[at]] is None:
            known = ", ".join(column.values)
            raise InputError(
                f"{records.source}, line {line}: {column.name} must be one of {known}, not {cells[at][:30]!r}"
            )
    return np.array([found[cell] for cell in records.cells(at)])


def _encode(records: Records, used: list[int], columns: Sequence[Column]) -> Array:
    pairs = list(zip(used, columns, strict=True))
    numbers = iter(records.numbers([at for at, column in pairs if not column.values]).T)
    parts = [
        np.eye(len(column.values))[_codes(records, at, column), 1:] if column.values else next(numbers)
        for at, column in pairs
    ]
    return np.column_stack(parts)
