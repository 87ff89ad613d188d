"""A table of numbers, whose columns are taken in order."""

import re
from pathlib import Path

from ...physics.units import Array
from ..errors import InputError
from .rows import MISSING, NUMBER, Row, read_lines, refuse_thousands, split, to_array

_NUMBER_LIKE = re.compile(r"(?!\d+[-./]\d\d?[-./]\d|.*nm$)[-+−]?[.,]?\d")  # but not a date or a wavelength
IN_ORDER = "columns are taken from left to right; put these in order"


def read_table(path: Path, words: tuple[str, ...] = (), *, any_space: bool = False) -> tuple[list[int], Array]:
    """Each row's line number, and the rows without any labels. Each of `words` gives NaN.

    With `any_space`, tabs and spaces may be mixed, as they are in files that instruments write.
    """

    def is_value(cell: str) -> bool:
        return bool(NUMBER.fullmatch(cell)) or cell.lower() in words

    def is_label(cell: str) -> bool:
        return not is_value(cell) and not MISSING.fullmatch(cell) and not _NUMBER_LIKE.match(cell)

    def is_title(cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell]
        if len(cells) == width:
            return all(map(is_label, filled))
        ends_like_data = len(cells) > width > 1 and all(map(is_value, cells[-width:]))
        return is_label(filled[0]) and not ends_like_data

    rows = split(path, read_lines(path), any_space)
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
    return [line for line, _ in body], to_array(body, words)


def _refuse_ambiguity(path: Path, header: Row, body: list[Row]) -> None:
    names = [re.fullmatch(r"(\D*)(\d+(?:\.\d+)?)\D*", name) for name in header[1]]
    numbers = [float(name[2]) for name in names if name and names[0] and name[1] == names[0][1]]
    if len(numbers) == len(body[0][1]) and numbers != sorted(numbers):
        raise InputError(f"{path}, line {header[0]}: {IN_ORDER}")
    line, top = body[0]
    decimals = any(re.search(r"\d[.,]\d", cell) for _, cells in body[1:] for cell in cells)
    starts = (0, 1) if decimals else (0,)
    if not header[1] and len(top) > 1 and any(top == [str(start + n) for n in range(len(top))] for start in starts):
        raise InputError(f"{path}, line {line}: is this a header or data? Delete it, or write {top[0]}.0 for data")
    refuse_thousands(path, body)
