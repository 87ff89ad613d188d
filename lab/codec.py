"""JSON that also holds arrays exactly, and files that are replaced whole or not at all."""

import base64
import json
import os
import sys
from dataclasses import fields, is_dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json


def _pack(value: object) -> object:
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return value.item()
    if isinstance(value, complex):
        value = np.array(value)
    if type(value) is np.ndarray and value.dtype.kind in "biufcU":  # no masks, records or objects
        return {"$array": base64.b64encode(value.tobytes()).decode(), "dtype": value.dtype.str, "shape": value.shape}
    if is_dataclass(value):
        kind = type(value)
        named = {"$type": f"{kind.__module__}:{kind.__qualname__}"}
        return {field.name: getattr(value, field.name) for field in fields(value)} | named
    raise TypeError(f"a {type(value).__name__} cannot be stored; use numbers, text, plain arrays, lists and dicts")


def _unpack(item: dict[str, Any]) -> object:
    if "$array" not in item:
        item.pop("$type", None)
        return item
    return np.frombuffer(bytearray(base64.b64decode(item["$array"])), item["dtype"]).reshape(item["shape"])


def _revive(item: dict[str, Any]) -> object:
    """Only a dataclass that this program has defined already is built; nothing is imported."""
    module, _, name = item.get("$type", "").partition(":")
    kind: Any = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    plain: Any = _unpack(item)
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return plain
    return kind(**{field.name: plain[field.name] for field in fields(kind) if field.init})


def _is_point(value: dict[Any, Any]) -> bool:
    """Plain numbers by plain names, as in most sweeps."""
    for name, number in value.items():
        if type(number) not in (float, int) or type(name) is not str or not name.isascii():
            return False
    return True


def dumps(value: object) -> str:
    if type(value) is float or (type(value) is dict and _is_point(value)):
        return to_json(value).decode()  # in a tenth of the time
    return _encode(value)


_encode = json.JSONEncoder(default=_pack, separators=(",", ":")).encode
loads = json.JSONDecoder(object_hook=_unpack).decode
revives = json.JSONDecoder(object_hook=_revive).decode


def require_text_keys(value: object) -> None:
    """JSON would turn other keys into text without a word."""
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("a dict cannot be stored unless its keys are text; use a list, or str(key)")
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        require_text_keys(item)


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
