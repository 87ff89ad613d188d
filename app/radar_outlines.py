"""Targets, from what `--target` is given."""

import re
from pathlib import Path

from ..drivers.errors import InputError
from ..drivers.tables import read_columns, read_table
from ..physics.units import Array
from ..procedures.radar_targets import TARGETS


def read_outline(path: str | Path) -> Array:
    """A table with x and y in metres, and a row for each corner. Only a header can put y first."""
    lines, points_m = read_table(Path(path))
    if (columns := points_m.shape[1]) != 2:
        raise InputError(f"{path}, line {lines[0]}: an outline has two columns of numbers, x and y, not {columns}")
    headings = (re.match(r"[xy](?![a-z])", name.lower()) for name in read_columns(Path(path), "OUTLINE").names)
    return points_m[:, ::-1] if [axis[0] for axis in headings if axis] == ["y", "x"] else points_m


def read_target(text: str) -> str | tuple[str, Array]:
    """A letter, a file whose stem is the target's name, or NAME=FILE."""
    if text in TARGETS:
        return text
    name, _, named = text.partition("=")
    name, path = (name, Path(named)) if named and not Path(text).is_file() else (Path(text).stem, Path(text))
    if not path.is_file():
        raise InputError(f"the target {path} is neither a file nor one of the letters {', '.join(TARGETS)}")
    return name, read_outline(path)
