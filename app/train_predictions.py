"""The predictions of `classify`, as CSV."""

import csv
import io
from pathlib import Path
from tempfile import TemporaryFile

from ..drivers.errors import InputError
from ..lab import Result
from ..lab.codec import write_whole
from .wording import as_text


def writable(out: Path, *sources: object) -> Path:
    """Its full path. It fails now, and not after the readings."""
    out = out.resolve()
    if out.is_dir() or out in [Path(item).resolve() for item in sources if isinstance(item, str | Path)]:
        raise InputError("--out must be a file, and not the table, the model or lab.yaml")
    out.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out.parent).close()
    return out


def write_predictions(result: Result, path: Path) -> None:
    """A row for each that was classified, in their order: its class, and each class mode's power."""
    classes, powers_mw, outside = (result.arrays[name][1] for name in ("class", "class_mw", "outside_training"))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["row", "class", "outside_training", *(as_text(f"{name}_mw") for name in classes.tolist())])
    for index, row_mw in enumerate(powers_mw):
        found = as_text(classes.item(row_mw.argmax())), "yes" if outside[index] else "no"
        writer.writerow([index + 1, *found, *(f"{power:.5g}" for power in row_mw)])
    write_whole(path, text.getvalue())
