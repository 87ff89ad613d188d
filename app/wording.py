"""Figures as people read them, on the terminal, in reports and in spreadsheets."""

import json
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..lab.runs import Event


def to_json(value: Any) -> str:
    """A user's own summary may hold arrays and complex numbers."""
    return json.dumps(value, default=lambda item: str(item) if isinstance(item, complex) else item.tolist())


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def on_hardware(seconds: float) -> str:
    return f"On hardware this would take {f'about {duration(seconds)}' if seconds >= 1 else 'under a second'}"


def figure(key: str, value: Any) -> str:
    if isinstance(value, list):
        rows = any(isinstance(item, list | str) for item in value)
        return ("\n" if rows else ", ").join(figure(key, item) for item in value) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "undefined"
    if not isinstance(value, int | float) or not math.isfinite(value):  # a user's summary may hold anything
        return str(value)
    if key.endswith("seconds"):
        return duration(value)
    if key.endswith("bits"):
        return f"{value:.2f}"
    if "accuracy" in key or "nrmse" in key:
        return f"{100 * value:.1f} %"
    if key.endswith("_nm"):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    return f"{value:.4g}" if isinstance(value, float) else f"{value:,}"


def figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    worded = {key: figure(key, value) for key, value in summary.items()}
    if summary.get("simulated") and summary.get("bench_seconds"):
        whole = summary.get("status", "finished") == "finished"
        worded["bench_seconds"] = on_hardware(summary["bench_seconds"]) + ("" if whole else " up to here")
    return list(worded.items())


def verdict(name: str, entry: dict[str, Any]) -> tuple[str, str, str]:
    """An instrument's row in the table of `check`."""
    found = f"{entry.get('model', '')} {entry.get('serial', '')}".strip()
    lines = [found + " (simulated)" * entry["simulated"]] * bool(found) + entry["checks"]
    if not entry["ok"]:
        lines += [entry["error"], f"Remedy: {entry['remedy']}"]
    return name, "PASS" if entry["ok"] else "FAIL", "\n".join(lines)


def happenings(events: Iterable["Event"]) -> list[tuple[str, str]]:
    return [(event.kind, f"at {duration(event.bench_s)}: {event.text}") for event in events]


def as_text(cell: str) -> str:
    """So that no spreadsheet runs it as a formula. Taking one leading apostrophe off undoes this."""
    return f"'{cell}" if re.match(r"['\t\r\n]|\s*[-=+@]", cell) else cell
