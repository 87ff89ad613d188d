"""Rows for the frequency circuit, from files or from Python."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from ..drivers.errors import InputError
from ..drivers.tables import MAX_CELLS, Records, blank_if_missing, read_records

_NOT_TEXT = (".xlsx", ".xls", ".ods", ".npy", ".npz", ".parquet", ".mat", ".h5", ".json")


def as_records(rows: Any) -> Records:
    """From a file, from columns by name as in a dict or a DataFrame, or from plain rows."""
    if isinstance(rows, str | Path):
        if (path := Path(rows)).suffix.lower() in _NOT_TEXT:
            raise InputError(f"{path}: save the table as text, such as CSV")
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        return read_records(path)
    try:
        names = [str(name) for name in rows] if hasattr(rows, "keys") else []
        parts = [rows[name] for name in rows] if names else list(rows)
        if any(isinstance(part, str | Mapping | Set) for part in parts):  # these would give letters, keys, or no order
            raise TypeError
        body = list(zip(*parts, strict=True)) if names else parts
        (width,) = {len(row) for row in body}
    except (TypeError, ValueError):
        raise InputError(
            "rows must be a file, a DataFrame, a dict of equally long lists, or a list of equally long rows"
        ) from None
    if width * len(body) > MAX_CELLS:
        raise InputError(f"the rows are over the limit of {MAX_CELLS:,} cells for a table")
    cells = ([blank_if_missing("" if cell is None else str(cell).replace("<NA>", "")) for cell in row] for row in body)
    return Records("the table", names or [""] * width, list(enumerate(cells, 1)))
