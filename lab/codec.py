"""JSON that also holds arrays exactly, and files that are replaced whole or not at all."""

import base64
import json
import os
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np


def _pack(value: object) -> object:
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return value.item()
    if isinstance(value, complex):
        value = np.array(value)
    if type(value) is np.ndarray and value.dtype.kind in "biufcU":  # no masks, records or objects
        return {"$array": base64.b64encode(value.tobytes()).decode(), "dtype": value.dtype.str, "shape": value.shape}
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    raise TypeError(f"a {type(value).__name__} cannot be stored; use numbers, text, plain arrays, lists and dicts")


def _unpack(item: dict[str, Any]) -> object:
    if "$array" not in item:
        return item
    return np.frombuffer(bytearray(base64.b64decode(item["$array"])), item["dtype"]).reshape(item["shape"])


dumps = json.JSONEncoder(default=_pack, separators=(",", ":")).encode
loads = json.JSONDecoder(object_hook=_unpack).decode


def write_whole(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
