"""Finds the classes that lab.yaml names: in a file beside it, by import path, or by entry point."""

import importlib
import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from ..drivers import Adapter, Instrument, ScpiInstrument
from ..drivers.errors import InputError
from .config_instruments import ENTRY_POINTS, OwnConfig

_GIVEN = ("name", "clock", "visa_library")  # by the bench


def find_class(key: str, where: str, folder: Path) -> type[Any]:
    """`key` is the one in lab.yaml, for errors."""
    source, _, name = where.rpartition(":")
    try:
        if not source:
            found = entry_points(group=ENTRY_POINTS)[name].load()
        else:
            found = _run(folder / source) if source.endswith(".py") else importlib.import_module(source)
            for part in name.split("."):
                found = getattr(found, part, None)
    except (Exception, SystemExit) as error:
        raise InputError(f"{key}: {source or name} cannot be loaded: {type(error).__name__}: {error}") from error
    if not isinstance(found, type):
        raise InputError(f"{key}: {source or 'that entry point'} has no class named {name}")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{key}: {name} lacks {', '.join(missing)}")
    return found


def find_driver(name: str, item: OwnConfig, folder: Path) -> Any:
    driver = find_class(key := f"instruments.{name}.driver", item.driver, folder)
    if not (issubclass(driver, Adapter) or (issubclass(driver, Instrument) and hasattr(driver, "link_to"))):
        raise InputError(f"{key}: {driver.__name__} must be a subclass of ScpiInstrument, or be wrapped in an Adapter")
    models = getattr(driver, "MODELS", None)
    named = isinstance(models, tuple) and models and all(str(model).upper() == model for model in models)
    if issubclass(driver, ScpiInstrument | Adapter) and not named:
        raise InputError(f'{key}: {driver.__name__}.MODELS must be a tuple of names in capitals, such as ("TEC5",)')
    return driver


def has_safe_state(driver: type[Instrument]) -> bool:
    return driver.make_safe is not Instrument.make_safe


def typed_options(name: str, driver: type[Instrument], options: Mapping[str, Any]) -> dict[str, Any]:
    """lab.yaml holds text, and the annotations of the driver's arguments say what it means."""
    key, parameters = f"instruments.{name}.options", _parameters(driver)
    if unknown := [option for option in options if option not in parameters]:
        raise InputError(f"{key}.{unknown[0]}: {driver.__name__} takes {', '.join(parameters) or 'no options'}")
    typed = {}
    for option, parameter in parameters.items():
        if option not in options:
            if parameter.default is parameter.empty:
                raise InputError(f"{key}.{option}: is missing")
            continue
        try:
            typed[option] = _converted(options[option], parameter)
        except ValidationError as error:
            raise InputError(f"{key}.{option}: {error.errors()[0]['msg'].replace('Input should', 'must')}") from None
    return typed


def _parameters(driver: type[Instrument]) -> dict[str, inspect.Parameter]:
    """Those of its constructor after the link, and of its bases' for as long as they are passed on."""
    found: dict[str, inspect.Parameter] = {}
    for constructor in (vars(base)["__init__"] for base in driver.__mro__ if "__init__" in vars(base)):
        signature = inspect.signature(constructor)
        with suppress(NameError):
            signature = inspect.signature(constructor, eval_str=True)
        own = list(signature.parameters.values())[2:]
        found = {p.name: p for p in own if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)} | found
        if not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
            break
    return {name: parameter for name, parameter in found.items() if name not in _GIVEN}


def _converted(value: Any, parameter: inspect.Parameter) -> Any:
    if parameter.annotation is not parameter.empty:
        with suppress(PydanticUserError):
            return TypeAdapter(parameter.annotation, config={"allow_inf_nan": False}).validate_python(value)
    if isinstance(parameter.default, bool | str):
        return TypeAdapter(type(parameter.default)).validate_python(value)
    if isinstance(parameter.default, int | float):  # a limit of NaN would let everything through
        return TypeAdapter(int | float, config={"allow_inf_nan": False}).validate_python(value)
    return value


def _run(path: Path) -> ModuleType:
    """Once for each version of the file, so that a driver and its twin share it, and a notebook sees edits."""
    name, text = f"_lightloop_own_{path.stem}", path.read_bytes()
    origin = (path.resolve(), text)
    if getattr(sys.modules.get(name), "_origin", None) != origin:
        sys.modules[name] = module = ModuleType(name)  # dataclasses look their module up
        module.__file__ = str(origin[0])
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        vars(module)["_origin"] = origin
    return sys.modules[name]
