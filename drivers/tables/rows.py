"""From a file to rows of cells, and from cells to numbers."""

import csv
import re
from pathlib import Path

import numpy as np

from ...physics.units import Array
from ..errors import InputError

MAX_TABLE_BYTES, MAX_LINES, MAX_CELLS = 20_000_000, 1_500_000, 4_000_000
NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
MISSING = re.compile(r"|[-+]?(nan|inf)|n/?a|#\S+", re.IGNORECASE)  # also a spreadsheet's #DIV/0!
GARBLED = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-|[-+−]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")  # as accountants write

Row = tuple[int, list[str]]  # with its line number


def header_names(above: list[list[str]], width: int) -> list[str]:
    """The header, with the row of units under it if there is one."""
    headers = []
    for cells in above:
        if len(cells) > width:  # spaces as separators part a name from its (unit)
            cells = re.sub(r"\0(?=[(\[])", " ", "\0".join(cells)).split("\0")
        if len(cells) == width:
            headers.append(cells)
    if len(headers) == 2 and all(len(cell.strip("()[]")) <= 4 for cell in headers[1]):
        return [f"{name} {unit}".strip() for name, unit in zip(*headers, strict=True)]
    is_setting = width == 2 and headers and NUMBER.fullmatch(headers[-1][1])  # such as `Resolution,0.02`
    return headers[-1] if headers and not is_setting else [""] * width


def to_array(body: list[Row], words: tuple[str, ...]) -> Array:
    values = (cell.lower().replace(",", ".").replace("−", "-") for _, cells in body for cell in cells)
    return np.fromiter((np.nan if value in words else float(value) for value in values), float).reshape(len(body), -1)


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES:,} bytes for a table")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} is over the limit of {MAX_LINES:,} lines for a table")
    return text.splitlines()


def separator_of(line: str) -> str:
    return next((mark for mark in "\t;|, " if mark in line), "\t")  # one column is not split at all


def split(path: Path, lines: list[str], any_space: bool = False, commented_header: bool = False) -> list[Row]:
    """The rows that hold anything, without the empty columns around them."""
    top = next((n for n, line in enumerate(lines) if not line.startswith("#")), 0)
    if commented_header and top and NUMBER.match(lines[top].lstrip()) and re.match(r"#\s*[^\W\d]", lines[top - 1]):
        lines[top - 1] = lines[top - 1][1:]  # as NumPy writes one
    lines = ["" if line.lstrip().startswith("# ") else line.strip(" ") for line in lines]
    last = next((line for line in reversed(lines) if re.search(r"(?i)\d|park", line)), "")
    last = last or next(filter(None, reversed(lines)), "")  # a table of words alone
    if any_space and all(map(NUMBER.fullmatch, last.split())):
        lines, last = ["\t".join(line.split()) for line in lines], "\t"
    separator = separator_of(last)
    if "".join(lines).count(separator) > MAX_CELLS:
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


def refuse_thousands(path: Path | str, body: list[Row]) -> None:
    commas = [(line, cell) for line, cells in body for cell in cells if "," in cell]
    if commas and all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        line, cell = commas[0]
        raise InputError(f"{path}, line {line}: the comma in {cell} may mark decimals or thousands; use a point")
