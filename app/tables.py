"""Tables of numbers, as people and spreadsheets save them."""

import csv
import re
from pathlib import Path

import numpy as np

from ..drivers.errors import InputError
from ..physics.units import Array

MAX_TABLE_BYTES = 20_000_000
MAX_VALUES = 20_000_000
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_PARKED = ("park", "parked")

_Row = tuple[int, list[str]]  # with its line number


def read_weights(path: Path) -> tuple[Array, Array]:
    """Weights with a row for each bank, and which rings say `park`."""
    table = _read_table(path, _PARKED)
    return np.nan_to_num(table), np.isnan(table)


def read_inputs(path: Path) -> Array:
    """A .npy file of (inputs, channels, samples), or one input as a table with a column for each channel."""
    if path.suffix.lower() != ".npy":
        return _read_table(path, ()).T[None]
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a NumPy array of numbers: {error}") from None
    if array.size > MAX_VALUES:
        raise InputError(f"{path} is over the limit of {MAX_VALUES:,} values")
    return np.array(array)


def _read_table(path: Path, words: tuple[str, ...]) -> Array:
    """The numbers below any titles and header, and beside any row labels. Each of `words` gives NaN."""

    def is_value(cell: str) -> bool:
        return bool(_NUMBER.fullmatch(cell)) or cell.lower() in words

    def is_label(cell: str) -> bool:
        return not is_value(cell) and cell.lower().strip("+-") not in ("", "nan", "inf", "na", "n/a")

    rows = _split(path)
    valued = [row for row in rows if any(map(is_value, row[1]))]
    if not valued:
        raise InputError(f"{path} holds no numbers; it must be a table saved as UTF-8 text, such as CSV")
    skip = int(all(is_label(cells[0]) for _, cells in valued[-2:]) and len(valued[-1][1]) > 1)
    width = len(valued[-1][1])
    first = next(n for n, (_, cells) in enumerate(rows) if len(cells) == width and any(map(is_value, cells)))
    while first and all(map(is_value, rows[first - 1][1][skip:] or [""])):  # a short row is not a title
        first -= 1

    body = rows[first:]
    for line, cells in body:
        if skip and not is_label(cells[0]):
            raise InputError(f"{path}, line {line}: other rows start with a label, and this one does not")
        for cell in cells[skip:]:
            if not is_value(cell):
                raise InputError(f"{path}, line {line}: {cell[:30]!r} is not {' or '.join(('a number', *words[:1]))}")
        if len(cells) != width:
            raise InputError(f"{path}, line {line}: it has {len(cells)} columns, and the last row has {width}")
    body = [(line, cells[skip:]) for line, cells in body]
    _refuse_ambiguity(path, body)
    return np.array(
        [
            [np.nan if cell.lower() in words else float(cell.replace(",", ".").replace("−", "-")) for cell in cells]
            for _, cells in body
        ]
    )


def _split(path: Path) -> list[_Row]:
    """The rows that hold anything, without the empty columns around them."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES:,} bytes for a table")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    lines = ["" if line.lstrip().startswith("#") else line.strip(" ") for line in lines]
    last = next((line for line in reversed(lines) if re.search(r"\d", line)), "")
    separator = next((mark for mark in "\t;|," if mark in last), " ")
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
    return [(line, cells[indent:]) for line, cells in rows]


def _refuse_ambiguity(path: Path, body: list[_Row]) -> None:
    line, top = body[0]
    counting = any(top == [str(start + n) for n in range(len(top))] for start in (0, 1))
    if counting and any(re.search(r"\d[.,]\d", cell) for _, cells in body[1:] for cell in cells):
        raise InputError(f"{path}, line {line}: is this a header or data? Delete it, or write {top[0]}.0 for data")
    commas = [(line, cell) for line, cells in body for cell in cells if "," in cell]
    if commas and all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        line, cell = commas[0]
        raise InputError(f"{path}, line {line}: the comma in {cell} may mark decimals or thousands; use a point")
