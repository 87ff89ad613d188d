"""Loads lab.yaml, with errors that name the line and the key."""

from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from ..drivers.errors import InputError
from .config import LabConfig
from .config_instruments import InstrumentConfig
from .yaml_file import read_yaml


def load_config(path: Path) -> LabConfig:
    data, lines = read_yaml(path)
    try:
        return LabConfig.model_validate(data, context={"file": path})
    except ValidationError as failure:
        errors = [error for error in failure.errors() if not _follows_from_others(error, failure)]
        raise InputError("\n".join(_explain(path, lines, error) for error in errors[:10])) from None


def _follows_from_others(error: Any, failure: ValidationError) -> bool:
    """A list whose items were refused is also reported as too short."""
    depth = len(error["loc"])
    return any(len(other["loc"]) > depth and other["loc"][:depth] == error["loc"] for other in failure.errors())


def _explain(path: Path, lines: dict[str, int], error: Any) -> str:
    location, message = list(error["loc"]), error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        message = f"unknown key; allowed here are {', '.join(_keys_at(location[:-1]))}"
    elif error["type"] == "missing":
        message = "is missing"
    elif error["type"] == "unknown_driver":
        location.append("driver")
    elif error["type"] == "union_tag_not_found":
        message = "must have a driver"
    elif isinstance(error["input"], str) and "password" not in location:
        message = f"{message.replace('Input should', 'must')}, not {error['input'][:60]}"
    if location[:1] == ["instruments"] and len(error["loc"]) > 2:
        del location[2]  # pydantic puts the model's name here
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if not key and ": " in message:
        key, message = message.split(": ", 1)
    known = f"{key}.{message.split()[0]}"  # a check across keys starts with the one at fault
    while known and known not in lines:
        known = known[: max(known.rfind("."), known.rfind("["), 0)]
    return ": ".join(filter(None, [f"{path}, line {lines[known]}" if known else str(path), key, message]))


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]


def _keys_at(location: list[str | int]) -> list[str]:
    if location[:1] == ["instruments"]:
        return next(list(model.model_fields) for model in _models_in(InstrumentConfig) if model.__name__ == location[2])
    model: type[BaseModel] = LabConfig
    for part in location:
        if isinstance(part, str):
            model = _models_in(model.model_fields[part].annotation)[0]
    return list(model.model_fields)
