"""Tables, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ..physics.units import Array
from .errors import InputError

MAX_TABLE_BYTES, MAX_LINES, MAX_CELLS = 20_000_000, 1_500_000, 4_000_000
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_MISSING = re.compile(r"|[-+]?(nan|inf)|n/?a|#\S+", re.IGNORECASE)  # also a spreadsheet's #DIV/0!
_MISSING_TEXT = re.compile(r"nan|n/?a|null|[-–?.]|#n/a|#\S+[!?]", re.IGNORECASE)
_LARGEST = 1e100  # so that squares stay finite
_NUMBER_LIKE = re.compile(r"(?!\d+[-./]\d\d?[-./]\d|.*nm$)[-+−]?[.,]?\d")  # but not a date or a wavelength
_GARBLED = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-|[-+−]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")  # as accountants write
IN_ORDER = "columns are taken from left to right; put these in order"

_Row = tuple[int, list[str]]  # with its line number


@dataclass(frozen=True)
class Columns:
    names: list[str]  # empty strings where there is no header
    values: Array  # NaN where a cell is missing, and in a column of text
    lines: list[int]  # of each row
    preamble: list[list[str]]  # the rows above the header


@dataclass(frozen=True)
class Records:
    """A table whose columns may hold text. A missing cell is empty."""

    source: str
    names: list[str]  # empty strings where there is no header
    rows: list[_Row]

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
        _refuse_thousands(self.source, body)
        if len(marked) == 2:
            (line, comma), point = marked[","], marked["."][1]
            raise InputError(f"{self.source}, line {line}: {comma} has a comma and {point} a point; use one of them")
        return _numbers(body, ())


def as_number(cell: str) -> float | None:
    return float(cell.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(cell) else None


def blank_if_missing(cell: str) -> str:
    return "" if _MISSING_TEXT.fullmatch(cell) else " ".join(cell.split())


def read_records(path: Path) -> Records:
    """Titles above the header are passed over. So is a first column with no name, which numbers the rows."""
    rows = _split(path, any_space=False, commented_header=True)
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
        return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in values) >= len(numeric) and len(cells) >= usual - 1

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
    names = _names(above, width)
    names = above[0] if above and names != above[-1] and any(names) else names  # without the row of units
    skip = int(not names[0] and all(names[1:]) and width > 1)
    body = [(line, [blank_if_missing(cell) for cell in cells[skip:]]) for line, cells in rows[first:]]
    return Records(str(path), names[skip:], body)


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
    return [line for line, _ in body], _numbers(body, words)


def read_columns(path: Path, marker: str) -> Columns:
    """A record whose columns are chosen by name, so that their order is free and cells may be missing.

    Everything down to a row that holds only `marker` is preamble. A few long rows are read as columns.
    """

    def is_data(cells: list[str]) -> bool:
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > 1 and _is_value(cells[numeric[0]])

    rows = _split(path, any_space=False, commented_header=True)
    start = next((n + 1 for n, (_, cells) in enumerate(rows) if cells[0].upper() == marker), 0)
    if rows and len(rows[-1][1]) > max(len(rows), 50):
        wide = [row for row in rows if len(row[1]) > 50]
        rows, start = [(wide[0][0], list(cells)) for cells in zip_longest(*(row[1] for row in wide), fillvalue="")], 0
    line, last = next((row for row in reversed(rows[start:]) if any(map(_NUMBER.fullmatch, row[1]))), (0, []))
    for cell in last:
        if _GARBLED.fullmatch(cell) and not _NUMBER.fullmatch(cell):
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
            if column in labelled or not _NUMBER.fullmatch(cell):
                if not _MISSING.fullmatch(cell) and (column in numeric or _NUMBER.fullmatch(body[0][1][column])):
                    raise InputError(f"{path}, line {line}: {cell[:30]!r} is not a number")
                cells[column] = "nan"
    _refuse_thousands(path, body)
    names = _names([cells for _, cells in rows[start:first][-2:]], width)
    return Columns(names, _numbers(body, ()), [line for line, _ in body], [cells for _, cells in rows[:first]])


def _mostly_numbers(cells: Iterable[str]) -> bool:
    kinds = [bool(_NUMBER.fullmatch(cell) or _GARBLED.fullmatch(cell)) for cell in cells if cell]
    return 2 * sum(kinds) > len(kinds)


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell))


def _names(above: list[list[str]], width: int) -> list[str]:
    """The header, with the row of units under it if there is one."""
    headers = []
    for cells in above:
        if len(cells) > width:  # spaces as separators part a name from its (unit)
            cells = re.sub(r"\0(?=[(\[])", " ", "\0".join(cells)).split("\0")
        if len(cells) == width:
            headers.append(cells)
    if len(headers) == 2 and all(len(cell.strip("()[]")) <= 4 for cell in headers[1]):
        return [f"{name} {unit}".strip() for name, unit in zip(*headers, strict=True)]
    is_setting = width == 2 and headers and _NUMBER.fullmatch(headers[-1][1])  # such as `Resolution,0.02`
    return headers[-1] if headers and not is_setting else [""] * width


def _numbers(body: list[_Row], words: tuple[str, ...]) -> Array:
    values = (cell.lower().replace(",", ".").replace("−", "-") for _, cells in body for cell in cells)
    return np.fromiter((np.nan if value in words else float(value) for value in values), float).reshape(len(body), -1)


def _split(path: Path, any_space: bool, commented_header: bool = False) -> list[_Row]:
    """The rows that hold anything, without the empty columns around them."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES:,} bytes for a table")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} is over the limit of {MAX_LINES:,} lines for a table")
    lines = text.splitlines()
    top = next((n for n, line in enumerate(lines) if not line.startswith("#")), 0)
    if commented_header and top and _NUMBER.match(lines[top].lstrip()) and re.match(r"#\s*[^\W\d]", lines[top - 1]):
        lines[top - 1] = lines[top - 1][1:]  # as NumPy writes one
    lines = ["" if line.lstrip().startswith("# ") else line.strip(" ") for line in lines]
    last = next((line for line in reversed(lines) if re.search(r"(?i)\d|park", line)), "")
    last = last or next(filter(None, reversed(lines)), "")  # a table of words alone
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
    _refuse_thousands(path, body)


def _refuse_thousands(path: Path | str, body: list[_Row]) -> None:
    commas = [(line, cell) for line, cells in body for cell in cells if "," in cell]
    if commas and all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        line, cell = commas[0]
        raise InputError(f"{path}, line {line}: the comma in {cell} may mark decimals or thousands; use a point")
