"""A table whose columns may hold text."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...physics.units import Array
from ..errors import InputError
from .rows import GARBLED, MAX_CELLS, NUMBER, Row, header_names, read_lines, refuse_thousands, split, to_array

_MISSING_TEXT = re.compile(r"nan|n/?a|null|[-–?.]|#n/a|#\S+[!?]", re.IGNORECASE)
_LARGEST = 1e100  # so that squares stay finite


@dataclass(frozen=True)
class Records:
    """A missing cell is empty."""

    source: str
    names: list[str]  # empty strings where there is no header
    rows: list[Row]

    def cells(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.rows]

    def is_numeric(self, column: int) -> bool:
        return _mostly_numbers(self.cells(column))

    def numbers(self, columns: list[int]) -> Array:
        body = [(line, [cells[column] for column in columns]) for line, cells in self.rows]
        marked: dict[str, tuple[int, str]] = {}
        for line, cells in body:
            for cell in cells:
                if (value := as_number(cell)) is None or abs(value) > _LARGEST:
                    raise InputError(f"{self.source}, line {line}: {cell[:30]!r} is not a plain number within ±1e100")
                marked |= {mark: (line, cell) for mark in ",." if mark in cell and mark not in marked}
        refuse_thousands(self.source, body)
        if len(marked) == 2:
            (line, comma), point = marked[","], marked["."][1]
            raise InputError(f"{self.source}, line {line}: {comma} has a comma and {point} a point; use one of them")
        return to_array(body, ())


def as_number(cell: str) -> float | None:
    return float(cell.replace(",", ".").replace("−", "-")) if NUMBER.fullmatch(cell) else None


def blank_if_missing(cell: str) -> str:
    return "" if _MISSING_TEXT.fullmatch(cell) else " ".join(cell.split())


def read_records(path: Path) -> Records:
    """Titles above the header are passed over. So is a first column with no name, which numbers the rows."""
    rows = split(path, read_lines(path), commented_header=True)
    if not rows:
        raise InputError(f"{path} is empty")
    for line, cells in rows:
        if any("\ufffd" in cell or "\0" in cell for cell in cells):
            raise InputError(f"{path}, line {line}: it is not UTF-8 text; save the table as CSV UTF-8")
    usual = max(Counter(len(cells) for _, cells in rows).most_common(), key=lambda item: item[::-1])[0]
    full = [[blank_if_missing(cell) for cell in cells] for _, cells in rows[-200:] if len(cells) >= usual]
    numeric = [n for n, cells in enumerate(zip(*full[len(full) > 1 :], strict=False)) if _mostly_numbers(cells)]

    def is_data(cells: list[str]) -> bool:
        values = [cells[n] for n in numeric if n < len(cells)]
        return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in values) >= len(numeric) and len(cells) >= usual - 1

    top = next(n for n, (_, cells) in enumerate(rows) if len(cells) >= usual or (numeric and is_data(cells)))
    first = next((n for n in range(top, len(rows)) if is_data(rows[n][1])), top + 1) if numeric else top + 1
    width = max(usual, *(len(cells) for _, cells in rows[top : max(first, top + 1)]))
    # A row with missing numbers under the header is data, not a row of units.
    while first > top + 1 and not any(
        blank_if_missing(cell) for n, cell in enumerate(rows[first - 1][1]) if n in numeric
    ):
        first -= 1
    if width * len(rows) > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells for a table")
    for line, cells in rows[top:]:
        if len(cells) > width:
            raise InputError(f"{path}, line {line}: it has {len(cells)} columns, and the table has {width}")
        cells += [""] * (width - len(cells))
    above = [cells for _, cells in rows[top:first][-2:]]
    names = header_names(above, width)
    names = above[0] if above and names != above[-1] and any(names) else names  # without the row of units
    skip = int(not names[0] and all(names[1:]) and width > 1)
    body = [(line, [blank_if_missing(cell) for cell in cells[skip:]]) for line, cells in rows[first:]]
    return Records(str(path), names[skip:], body)


def _mostly_numbers(cells: Iterable[str]) -> bool:
    kinds = [bool(NUMBER.fullmatch(cell) or GARBLED.fullmatch(cell)) for cell in cells if cell]
    return 2 * sum(kinds) > len(kinds)
