"""A long record of numbers, such as a spectrum, whose columns are chosen by name."""

import re
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ...physics.units import Array
from ..errors import InputError
from .rows import (
    GARBLED,
    MAX_CELLS,
    MISSING,
    NUMBER,
    header_names,
    read_lines,
    refuse_thousands,
    separator_of,
    split,
    to_array,
)

_HEAD, _TAIL = 1000, 200  # lines that are always read one by one


@dataclass(frozen=True)
class Columns:
    names: list[str]  # empty strings where there is no header
    values: Array  # NaN where a cell is missing, and in a column of text
    lines: list[int]  # of each row
    preamble: list[list[str]]  # the rows above the header


def read_columns(path: Path, marker: str) -> Columns:
    """Their order is free, and cells may be missing.

    Everything down to a row that holds only `marker` is preamble. A few long rows are read as columns.
    """
    lines = read_lines(path)
    return _read_long(path, lines, marker) or _read(path, lines, marker)


def _read_long(path: Path, lines: list[str], marker: str) -> Columns | None:
    """NumPy reads the middle of a long file ten times as fast, if that is plain numbers like those at its ends."""
    if len(lines) < 2 * (_HEAD + _TAIL):
        return None
    separator, middle = separator_of(lines[-_TAIL].strip(" ")), "\n".join(lines[_HEAD:-_TAIL])
    if separator != "," and "," in lines[-_TAIL]:
        middle = middle.replace(",", ".")
    if (
        middle.encode().translate(None, f"0123456789.+-eE \n{separator}".encode())
        or middle.count(separator) > MAX_CELLS
    ):
        return None
    try:
        ends = _read(path, lines[:_HEAD] + lines[-_TAIL:], marker)
        plain = np.loadtxt(middle.split("\n"), delimiter=separator.strip(" ") or None, ndmin=2)
        cut = ends.lines.index(_HEAD + 1)
    except ValueError:  # the other way gives the reason, with its line
        return None
    fits = plain.shape == (len(lines) - _HEAD - _TAIL, ends.values.shape[1]) and cut > 100
    if not fits or np.isnan(ends.values[[cut, -1]]).any() or plain.size + ends.values.size > MAX_CELLS:
        return None
    numbers = [
        *ends.lines[:cut],
        *range(_HEAD + 1, _HEAD + 1 + len(plain)),
        *(n + len(plain) for n in ends.lines[cut:]),
    ]
    return replace(ends, values=np.vstack([ends.values[:cut], plain, ends.values[cut:]]), lines=numbers)


def _read(path: Path, lines: list[str], marker: str) -> Columns:
    def is_data(cells: list[str]) -> bool:
        return sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > 1 and _is_value(cells[numeric[0]])

    rows = split(path, lines, commented_header=True)
    start = next((n + 1 for n, (_, cells) in enumerate(rows) if cells[0].upper() == marker), 0)
    if rows and len(rows[-1][1]) > max(len(rows), 50):
        wide = [row for row in rows if len(row[1]) > 50]
        rows, start = [(wide[0][0], list(cells)) for cells in zip_longest(*(row[1] for row in wide), fillvalue="")], 0
    line, last = next((row for row in reversed(rows[start:]) if any(map(NUMBER.fullmatch, row[1]))), (0, []))
    for cell in last:
        if GARBLED.fullmatch(cell) and not NUMBER.fullmatch(cell):
            raise InputError(f"{path}, line {line}: write {cell[:30]!r} as a plain number, with any sign in front")
    numeric = [n for n, cell in enumerate(last) if _is_value(cell)]
    if not numeric:
        raise InputError(f"{path} holds no numbers; it must be a table saved as UTF-8 text, such as CSV")
    labelled = set(range(len(last))).difference(numeric)
    first = next((n for n in range(start, len(rows)) if len(rows[n][1]) >= len(last) and is_data(rows[n][1])), None)
    if first is None:
        raise InputError(f"{path} has no row with two numbers; separate them with commas, semicolons, tabs or spaces")
    above = rows[first - 1][1] if first > start else []
    if len(above) == len(last) and all(re.search(r"\d\W\d", above[n]) for n in numeric) and any(map(_is_value, above)):
        first -= 1  # damaged data, and not a header
    body = rows[first:]
    width = max(len(cells) for _, cells in body[:100])
    if width * len(body) > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells for a table")
    for line, cells in body:
        if len(cells) > width:
            raise InputError(f"{path}, line {line}: it has {len(cells)} columns, and the first rows have {width}")
        cells += [""] * (width - len(cells))
        for column, cell in enumerate(cells):
            if column in labelled or not NUMBER.fullmatch(cell):
                if not MISSING.fullmatch(cell) and (column in numeric or NUMBER.fullmatch(body[0][1][column])):
                    raise InputError(f"{path}, line {line}: {cell[:30]!r} is not a number")
                cells[column] = "nan"
    refuse_thousands(path, body)
    names = header_names([cells for _, cells in rows[start:first][-2:]], width)
    return Columns(names, to_array(body, ()), [line for line, _ in body], [cells for _, cells in rows[:first]])


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or MISSING.fullmatch(cell))
