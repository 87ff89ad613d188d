"""The predictions of `classify`, as CSV."""

import csv
import io
from pathlib import Path

from ..lab import StoredRun
from ..lab.codec import write_whole
from .wording import as_text


def write_predictions(run: StoredRun, path: Path) -> None:
    """A row for each that was classified, in their order: its class, and each class mode's power."""
    classes, text = run.arrays["class"].tolist(), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["row", "class", "outside_training", *(as_text(f"{name}_mw") for name in classes)])
    for number, powers_mw in enumerate(run.arrays["class_mw"], 1):
        found = as_text(classes[powers_mw.argmax()]), "yes" if run.arrays["outside_training"][number - 1] else "no"
        writer.writerow([number, *found, *(f"{power:.5g}" for power in powers_mw)])
    write_whole(path, text.getvalue())
