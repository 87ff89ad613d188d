"""Tables of numbers, as people and spreadsheets save them."""

import csv
import re
from pathlib import Path

import numpy as np

from ..physics.units import Array
from .errors import InputError

MAX_TABLE_BYTES, MAX_LINES, MAX_CELLS = 20_000_000, 1_500_000, 4_000_000
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_MISSING = re.compile(r"|[-+]?(nan|inf)|n/?a|#\S+", re.IGNORECASE)  # also a spreadsheet's #DIV/0!
_NUMBER_LIKE = re.compile(r"(?!\d+[-./]\d\d?[-./]\d|.*nm$)[-+−]?[.,]?\d")  # but not a date or a wavelength
IN_ORDER = "columns are taken from left to right; put these in order"

_Row = tuple[int, list[str]]  # with its line number


def read_table(path: Path, words: tuple[str, ...] = (), *, any_space: bool = False) -> tuple[list[int], Array]:
    """Each row's line number, and the rows without any labels. Each of `words` gives NaN.

    With `any_space`, tabs and spaces may be mixed, as they are in files that instruments write.
    """

    def is_value(cell: str) -> bool:
        return bool(_NUMBER.fullmatch(cell)) or cell.lower() in words

    def is_label(cell: str) -> bool:
        return not is_value(cell) and not _MISSING.fullmatch(cell) and not _NUMBER_LIKE.match(cell)

    def is_title(cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell]
        if len(cells) == width:
            return all(map(is_label, filled))
        ends_like_data = len(cells) > width > 1 and all(map(is_value, cells[-width:]))
        return is_label(filled[0]) and not ends_like_data

    rows = _split(path, any_space)
    last = [cells for _, cells in rows[-100:] if any(map(is_value, cells))][-2:]
    if not last:
        raise InputError(f"{path} holds no numbers; it must be a table saved as UTF-8 text, such as CSV")
    width = len(last[0])
    labelled = {n for n, cells in enumerate(zip(*last, strict=False)) if all(map(is_label, cells))}
    # Titles and headers start with text; a row that starts like data is held to the rules for data.
    first = next(n for n, (_, cells) in enumerate(rows) if not is_title(cells))

    for line, cells in rows[first:]:
        for column, cell in enumerate(cells):
            if column in labelled and is_value(cell):
                raise InputError(f"{path}, line {line}: column {column + 1} has a number here, and text further down")
            if column not in labelled and not is_value(cell):
                raise InputError(f"{path}, line {line}: {cell[:30]!r} is not {' or '.join(('a number', *words[:1]))}")
        if len(cells) != width:
            raise InputError(f"{path}, line {line}: it has {len(cells)} columns, and another row has {width}")
    if labelled:
        rows = [(line, [cell for n, cell in enumerate(cells) if n not in labelled]) for line, cells in rows]
    body = rows[first:]
    _refuse_ambiguity(path, rows[first - 1] if first else (0, []), body)
    values = (cell.lower().replace(",", ".").replace("−", "-") for _, cells in body for cell in cells)
    table = np.fromiter((np.nan if value in words else float(value) for value in values), float).reshape(len(body), -1)
    return [line for line, _ in body], table


def _split(path: Path, any_space: bool) -> list[_Row]:
    """The rows that hold anything, without the empty columns around them."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES:,} bytes for a table")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} is over the limit of {MAX_LINES:,} lines for a table")
    lines = text.splitlines()
    lines = ["" if line.lstrip().startswith("# ") else line.strip(" ") for line in lines]
    last = next((line for line in reversed(lines) if re.search(r"(?i)\d|park", line)), "")
    if any_space and all(map(_NUMBER.fullmatch, last.split())):
        lines, last = ["\t".join(line.split()) for line in lines], "\t"
    separator = next((mark for mark in "\t;|, " if mark in last), "\t")  # one column is not split at all
    if text.count(separator) > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells for a table")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    rows = [row for row in rows if row[1]]
    indent = min((next(n for n, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    return [(line, cells[indent:]) for line, cells in rows] if indent else rows


def _refuse_ambiguity(path: Path, header: _Row, body: list[_Row]) -> None:
    names = [re.fullmatch(r"(\D*)(\d+(?:\.\d+)?)\D*", name) for name in header[1]]
    numbers = [float(name[2]) for name in names if name and names[0] and name[1] == names[0][1]]
    if len(numbers) == len(body[0][1]) and numbers != sorted(numbers):
        raise InputError(f"{path}, line {header[0]}: {IN_ORDER}")
    line, top = body[0]
    decimals = any(re.search(r"\d[.,]\d", cell) for _, cells in body[1:] for cell in cells)
    starts = (0, 1) if decimals else (0,)
    if not header[1] and len(top) > 1 and any(top == [str(start + n) for n in range(len(top))] for start in starts):
        raise InputError(f"{path}, line {line}: is this a header or data? Delete it, or write {top[0]}.0 for data")
    commas = [(line, cell) for line, cells in body for cell in cells if "," in cell]
    if commas and all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        line, cell = commas[0]
        raise InputError(f"{path}, line {line}: the comma in {cell} may mark decimals or thousands; use a point")
