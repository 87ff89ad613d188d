"""What differs between a stored run and the bench that is to continue it."""

from typing import Any

import numpy as np

from .codec import dumps, loads
from .config import LabConfig

# These may be why a run stopped, and do not change what a reading means.
_FREE = {"address", "visa_library", "user", "password", "max_volts", "max_total_mw", "slew_v_per_s"}
_FREE |= {"max_vpp", "range_v", "settle_s", "lock_s"}


def first_difference(then: Any, now: Any, key: str = "", tolerance: float = 0.0) -> str:
    """The first value that differs, in words, or nothing."""
    if isinstance(then, dict) and isinstance(now, dict):
        parts = [(f"{key}.{name}".lstrip("."), then.get(name), now.get(name)) for name in then | now]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        parts = [(f"{key}[{index}]", *pair) for index, pair in enumerate(zip(then, now, strict=True))]
    else:
        return "" if _same(then, now, tolerance) else f"{key} was {_brief(then)} and is now {_brief(now)}"
    return next(filter(None, (first_difference(old, new, name, tolerance) for name, old, new in parts)), "")


def what_matters(facts: dict[str, Any], inputs: dict[str, Any], kind: str) -> Any:
    """All of a run's facts that a resume must find unchanged."""
    config = LabConfig.model_validate(facts["config"])  # fills in the keys that a later release has added
    wiring = config.model_dump(mode="json", include={"instruments": set(facts["instruments"]), kind: True})
    units = {name: f"{item['model']} {item['serial'].partition('@')[0]}" for name, item in facts["instruments"].items()}
    head = {key: facts[key] for key in ("procedure", "seed", "simulated")}
    return loads(dumps(head | _without_free(wiring) | {"the instrument": units, "inputs": inputs}))


def _without_free(section: Any) -> Any:
    if not isinstance(section, dict):
        return section
    return {key: _without_free(value) for key, value in section.items() if key not in _FREE}


def _same(then: Any, now: Any, tolerance: float) -> bool:
    if isinstance(then, list | dict) or isinstance(now, list | dict):
        return False
    old, new = np.asarray(then), np.asarray(now)
    if old.shape == new.shape and old.dtype.kind in "fc" and new.dtype.kind in "fc":
        return bool(np.allclose(old, new, rtol=tolerance, atol=tolerance * np.abs(old).max(initial=0), equal_nan=True))
    return bool(np.array_equal(old, new))


def _brief(value: Any) -> str:
    text = np.array2string(value, precision=6, threshold=16) if isinstance(value, np.ndarray) else str(value)
    return "absent" if value is None else " ".join(text.split())[:160]
