"""Trained circuits as JSON files. None is ever overwritten, and each applies only to the bench it was trained on."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ..calibration import CalibrationError
from ..drivers.errors import InputError
from ..lab.codec import loads, write_whole
from ..physics.circuit import Circuit
from .circuit_design import Weights
from .train_readings import PROBES
from .train_table import Column

FORMAT_VERSION, MAX_BYTES = 1, 10_000_000


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Fit(_Stored):
    amplitude: list[float]
    path_rad: list[list[float]]
    drive: list[float]
    gain: list[float]
    floor: float
    misfit: float

    @classmethod
    def of(cls, circuit: Circuit, misfit: float) -> Self:
        found = {key: np.asarray(getattr(circuit, key)).tolist() for key in cls.model_fields if key != "misfit"}
        return cls(**found, misfit=misfit)

    def circuit(self, ideal: Circuit) -> Circuit:
        amplitude, path_rad, drive, gain = map(np.array, (self.amplitude, self.path_rad, self.drive, self.gain))
        return Circuit(ideal.inputs, ideal.outputs, amplitude, path_rad, drive, gain, self.floor)


class StoredModel(_Stored):
    version: int = FORMAT_VERSION
    run: str
    trained_by: str
    bench: dict[str, Any]
    inputs_thz: list[float] = Field(min_length=2)
    drives_vpp: list[float]
    columns: tuple[Column, ...]
    label: Column
    weights_rad: list[list[float]]
    origin: list[float]
    rad_per_unit: list[float]
    ranges: list[tuple[float, float]]  # of each feature, over the training rows
    reference_mw: list[list[float]]
    fit: Fit | None

    @property
    def weights(self) -> Weights:
        return Weights(np.array(self.weights_rad), np.array(self.origin), np.array(self.rad_per_unit))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        shape, features = (len(self.drives_vpp), len(self.inputs_thz)), sum(column.width for column in self.columns)
        if np.shape(self.weights_rad) != shape or len(self.bench.get("layers", ())) != shape[0]:
            raise ValueError("weights_rad must have a row for each layer and a column for each mode")
        if not len(self.origin) == len(self.rad_per_unit) == len(self.ranges) == features <= shape[1]:
            raise ValueError("origin, rad_per_unit and ranges must have an entry for each feature")
        if not 2 <= len(self.label.values) <= len(self.bench.get("classes_thz", ())):
            raise ValueError("label must have a value for each of two or more class modes")
        if len(np.array(self.reference_mw)) != PROBES or not np.any(self.reference_mw):
            raise ValueError(f"reference_mw must hold {PROBES} readings")
        if fit := self.fit:
            sizes = (np.shape(fit.path_rad), (len(fit.drive), len(fit.amplitude)), len(fit.gain))
            if sizes != (shape, shape, len(self.reference_mw[0])):
                raise ValueError("fit must have the circuit's layers, modes and outputs")
        return self

    def save(self, folder: Path) -> Path:
        write_whole(path := folder / f"{self.run}.json", self.model_dump_json(indent=1))
        return path

    def difference(self, fingerprint: dict[str, Any]) -> str:
        key = next((key for key, value in fingerprint.items() if self.bench.get(key) != value), None)
        return f"it has {key} = {self.bench.get(key)}, and this bench {fingerprint[key]}" if key else ""


def load_model(path: Path) -> StoredModel:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a model")
    try:
        stored = loads(path.read_text(encoding="utf-8-sig"))
        if stored["version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format version {stored['version']}, which needs a newer lightloop")
        return StoredModel.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        reason = repr(error)
    raise InputError(f"{path} is not a trained circuit, or is damaged: {reason}")


def find_model(folder: Path, name: str | Path, fingerprint: dict[str, Any]) -> StoredModel:
    """`name` is a file, the id of the run that made the model, or `last` for the newest of this bench."""
    if name == "last":  # ids sort by time, and a copy under another name would sort after them all
        paths = sorted(folder.glob("[0-9]" * 8 + "-*.json"), reverse=True)
    else:
        paths = [next((path for path in folder.glob("*.json") if path.stem == name), Path(name))]
    if not (paths and paths[0].is_file()):
        raise InputError(f"there is no model {name} in {folder}; `lightloop train` stores one")
    return first_that_fits(map(load_model, paths), fingerprint)


def first_that_fits(models: Iterable[StoredModel], fingerprint: dict[str, Any]) -> StoredModel:
    refusal = ""
    for model in models:
        if not (difference := model.difference(fingerprint)):
            return model
        refusal = refusal or f"the model {model.run} belongs to another bench: {difference}"
    raise CalibrationError(refusal)
