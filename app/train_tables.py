"""Rows for the frequency circuit, from files or from Python, and predictions as CSV."""

import csv
import io
from pathlib import Path
from typing import Any

from ..drivers.errors import InputError
from ..drivers.tables import MAX_CELLS, Records, as_number, blank_if_missing, read_records
from ..lab import StoredRun
from ..lab.codec import write_whole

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
        body = list(zip(*(rows[name] for name in rows), strict=True) if names else rows)
        (width,) = {len(row) for row in body}
        if any(isinstance(row, str | dict) for row in body):
            raise TypeError
    except (TypeError, ValueError):
        raise InputError(
            "rows must be a file, a dict or DataFrame of columns, or a list of equally long rows"
        ) from None
    if width * len(body) > MAX_CELLS:
        raise InputError(f"the rows are over the limit of {MAX_CELLS:,} cells for a table")
    cells = ([blank_if_missing("" if cell is None else str(cell).replace("<NA>", "")) for cell in row] for row in body)
    return Records("the table", names or [""] * width, list(enumerate(cells, 1)))


def write_predictions(run: StoredRun, path: Path) -> None:
    """A row for each that was classified, in their order: its class, and each class mode's power."""
    classes, text = run.arrays["class"].tolist(), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["row", "class", "outside_training", *(_inert(f"{name}_mw") for name in classes)])
    for number, powers_mw in enumerate(run.arrays["class_mw"], 1):
        found = _inert(classes[powers_mw.argmax()]), "yes" if run.arrays["outside_training"][number - 1] else "no"
        writer.writerow([number, *found, *(f"{power:.5g}" for power in powers_mw)])
    write_whole(path, text.getvalue())


def _inert(text: str) -> str:
    """So that no spreadsheet takes it for a formula."""
    return "'" + text if text.lstrip().startswith(tuple("=+-@")) and as_number(text) is None else text
