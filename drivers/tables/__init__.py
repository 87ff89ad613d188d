"""Tables, as people and spreadsheets save them."""

from .columns import Columns, read_columns
from .matrix import IN_ORDER, read_table
from .records import Records, as_number, blank_if_missing, read_records
from .rows import MAX_CELLS, MAX_LINES, MAX_TABLE_BYTES

__all__ = [
    "IN_ORDER",
    "MAX_CELLS",
    "MAX_LINES",
    "MAX_TABLE_BYTES",
    "Columns",
    "Records",
    "as_number",
    "blank_if_missing",
    "read_columns",
    "read_records",
    "read_table",
]
