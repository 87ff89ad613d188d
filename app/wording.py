"""Figures as people read them, on the terminal and in reports."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..lab.runs import Event


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def figure(key: str, value: Any) -> str:
    if isinstance(value, list):
        rows = any(isinstance(item, list | str) for item in value)
        return ("\n" if rows else ", ").join(figure(key, item) for item in value) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "undefined"
    if key.endswith("seconds"):
        return duration(value)
    if key.endswith("bits"):
        return f"{value:.2f}"
    if "accuracy" in key or "nrmse" in key:
        return f"{100 * value:.1f} %"
    if key.endswith("_nm"):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    return f"{value:.4g}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)


def figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    return [(key, figure(key, value)) for key, value in summary.items()]


def verdict(name: str, entry: dict[str, Any]) -> tuple[str, str, str]:
    """An instrument's row in the table of `check`."""
    found = f"{entry.get('model', '')} {entry.get('serial', '')}".strip()
    lines = [found + " (simulated)" * entry["simulated"]] * bool(found) + entry["checks"]
    if not entry["ok"]:
        lines += [entry["error"], f"Remedy: {entry['remedy']}"]
    return name, "PASS" if entry["ok"] else "FAIL", "\n".join(lines)


def happenings(events: Iterable["Event"]) -> list[tuple[str, str]]:
    return [(event.kind, f"at {duration(event.bench_s)}: {event.text}") for event in events]
