"""What `train` is to learn, as a run stores it, and whether the bench has the modes for it."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..drivers.errors import InputError
from ..lab.config_benches import FrequencyConfig
from ..procedures.datasets import CREDITS, Dataset, load_dataset, split_table
from ..procedures.train_table import Column, Table, labelled, widest
from .train_tables import as_records

_HARDWARE_TEST_ROWS = 300


def name_data(
    dataset: Any, label: str | int | None, ignore: str | int | Sequence[str | int], drop_incomplete: bool, extend: bool
) -> dict[str, Any]:
    """The run's inputs for it. A table goes in whole, so that a resume does not need the file."""
    named = isinstance(dataset, str | Path)
    label = None if label is None else str(label)
    ignored = [str(name) for name in np.array(ignore, object).flat]
    if isinstance(dataset, str) and dataset.lower() in CREDITS:
        if label or ignored or drop_incomplete or extend:
            raise InputError(f"--label, --ignore, --drop-incomplete and --extend are for a table, not for {dataset}")
        return {"dataset": dataset}
    if named and not Path(dataset).is_file():
        raise InputError(f"the data set must be iris, penguins or a table file, and there is no file {dataset}")
    table = labelled(as_records(dataset), label, ignored, drop_incomplete)
    inputs = {"dataset": Path(dataset).name if named else "a table", "table": asdict(table)}
    return inputs | ({"extend": True} if extend else {})


def build_data(inputs: dict[str, Any], seed: int) -> Dataset:
    rng = np.random.default_rng([seed, 1])
    if not (stored := inputs.get("table")):
        return load_dataset(inputs["dataset"], rng)
    label, *columns = (Column(item["name"], tuple(item["values"])) for item in (stored["label"], *stored["columns"]))
    table = Table(tuple(columns), label, stored["features"], stored["labels"])
    return split_table(table, inputs.get("extend", False), rng)


def input_modes(config: FrequencyConfig, data: Dataset, built_in: bool) -> list[float]:
    """A mode is only a passband, so the penguins get their fifth as they do in the paper. A table gets none unasked."""
    classes, _, features = data.training.shape
    if len(config.classes_thz) < classes:
        modes = f"{classes} modes, one for each class of {data.label.name}"
        raise InputError(
            f"frequency.classes_thz: must have {modes}, such as {_continued(config.classes_thz, classes, config)}"
        )
    modes_thz = _continued(config.inputs_thz, features, config)
    if len(config.inputs_thz) < features - (built_in and features > 4):
        modes = f"{features} modes, one for each feature{widest(data.columns)}"
        raise InputError(f"frequency.inputs_thz: must have {modes}, such as {modes_thz}")
    return modes_thz


def count_test_rows(data: Dataset, asked: int | None, built_in: bool, simulated: bool) -> int:
    most, classes = len(data.test), len(data.classes)
    if asked is None:
        return most if simulated else min(most, _HARDWARE_TEST_ROWS)
    if not isinstance(asked, int | np.integer) or not 0 < asked <= most or (built_in and asked % classes):
        rule = f"a multiple of {classes} up to {most}" if built_in else f"from 1 to the {most} that are held out"
        raise InputError(f"test rows must be an integer, {rule}, not {asked!r}")
    return asked


def _continued(modes_thz: Sequence[float], count: int, config: FrequencyConfig) -> list[float]:
    more = range(1, count - len(modes_thz) + 1)
    return [*modes_thz, *(round(max(modes_thz) + step * config.spacing_ghz * 1e-3, 6) for step in more)]
