"""Stored runs as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from ..drivers.errors import InputError
from ..lab import StoredRun
from ..lab.codec import write_whole
from .general_plots import general
from .plots import PLOTS
from .wording import figures, happenings, to_json

_SIMULATED = '<p class="simulated"><b>Simulated.</b> These figures come from twins or models, not from hardware.</p>'


def report_run(run: StoredRun, out: str | Path | None = None) -> Path:
    """Write a run's report, by default beside the runs, and give its path."""
    path = Path(out or run.path.parent.parent / "reports" / f"{run.id}.html")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} must end in .html")
    return write_report([run], path)


def write_report(
    runs: Sequence[StoredRun], path: Path, title: str = "lightloop report", overview: Sequence[Sequence[str]] = ()
) -> Path:
    """`overview` is a table to put first, its headings included."""
    style = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{style}</style><h1>{escape(title)}</h1>",
        _SIMULATED if any(run.facts["simulated"] for run in runs) else "",
        _table(overview[1:], overview[0]) if overview else "",
        *map(_section, runs),
        "</html>",
    ]
    write_whole(path, "\n".join(parts))
    return path


def _table(rows: Iterable[Sequence[str]], headings: Sequence[str] = ()) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return (
        "<table>" + (line(headings, "th") if headings else "") + "".join(line(row, "td") for row in rows) + "</table>"
    )


def _section(run: StoredRun) -> str:
    facts = run.facts
    parts = [f"<h2>{escape(facts['procedure'])}{' (simulated)' if facts['simulated'] else ''}</h2>"]
    if facts["status"] != "finished":
        state = f"This run is {facts['status']}, with {run.step_count():,} steps stored. {facts.get('error', '')}"
        parts.append(f"<p><b>{escape(state)}</b></p>")
    plots = PLOTS.get(facts["procedure"], general) if facts["status"] == "finished" else general
    try:
        for caption, figure in plots(run):
            if facts["simulated"]:  # a picture is often copied out of its page
                figure.text(0.998, 0.004, "simulated", ha="right", va="bottom", color="#a67c00", fontsize=8)
            image = io.BytesIO()
            figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
            source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
            text = escape(caption)
            parts.append(f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>')
    except InputError as error:  # too much for one array
        parts.append(f"<p>{escape(f'There are no figures: {error}')}</p>")
    software = ", ".join(f"{name} {version}" for name, version in facts["software"].items())
    origin = [("started", facts["started"]), ("seed", str(facts["seed"])), ("software", software)]
    origin += [(name, " ".join(identity.values())) for name, identity in facts["instruments"].items()]
    origin += [(f"input {name}", _brief(value)) for name, value in _inputs(run).items()]
    origin.append(("lab.yaml", to_json(facts["config"])))
    parts.append(_table(figures({"status": facts["status"]} | run.summary)))
    if events := run.history():
        parts.append(_table(happenings(events), ("Event", "Bench time, and what happened")))
    parts.append(f"<details><summary>How this run was made</summary>{_table(origin)}</details>")
    return "\n".join(parts)


def _inputs(run: StoredRun) -> dict[str, Any]:
    return dict(run.inputs["settings"]) if "swept" in run.facts else run.inputs


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        value = f"{np.array2string(value, threshold=12, precision=6)} of shape {value.shape}" if value.ndim else value
    text = " ".join(str(value).split())
    return text if len(text) <= 300 else f"{text[:300]}…"
