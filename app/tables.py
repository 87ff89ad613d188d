"""Weights and inputs, from the files that commands are given."""

from pathlib import Path

import numpy as np

from ..drivers.errors import InputError
from ..drivers.tables import IN_ORDER, read_table
from ..physics.units import Array

MAX_VALUES = 20_000_000
_PARKED = ("park", "parked")


def read_weights(path: Path) -> tuple[Array, Array]:
    """Weights with a row for each bank, and which rings say `park`."""
    lines, table = read_table(path, _PARKED)
    if _starts_with_wavelengths(table):  # a header, since no weight is that large
        if np.any(np.diff(table[0]) <= 0):
            raise InputError(f"{path}, line {lines[0]}: {IN_ORDER}")
        table = table[1:]
    return np.nan_to_num(table), np.isnan(table)


def read_inputs(path: Path) -> Array:
    """A .npy file of (inputs, channels, samples), or one input as a table with a column for each channel."""
    if path.suffix.lower() in (".npz", ".pt", ".pth", ".mat", ".xlsx", ".xls", ".h5", ".json"):
        raise InputError(f"{path}: inputs must be a .npy file, or a table saved as text, such as CSV")
    if path.suffix.lower() != ".npy":
        lines, table = read_table(path)
        if _starts_with_wavelengths(table):
            raise InputError(
                f"{path}, line {lines[0]}: is this a header or data? Add nm to a header, or use a .npy file"
            )
        return table.T[None]
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a NumPy array of numbers: {error}") from None
    if array.size > MAX_VALUES:
        raise InputError(f"{path} is over the limit of {MAX_VALUES:,} values")
    return np.array(array)


def _starts_with_wavelengths(table: Array) -> bool:
    top, rest = table[0], np.abs(np.nan_to_num(table[1:]))
    return bool(rest.size and np.all((top > 1200) & (top < 1700)) and rest.max() < 100)
