"""The commands that read stored runs."""

from pathlib import Path
from typing import Annotated

import typer

from .terminal import DEFAULT_LAB, Json, LabFile, open_lab, show
from .wording import duration, figures, happenings

commands = typer.Typer()
runs = typer.Typer(help="Stored runs.", no_args_is_help=True)
commands.add_typer(runs, name="runs")

RunId = Annotated[str, typer.Argument(help="A run's id, or `last`.")]


@runs.command("list")
def list_runs(lab: LabFile = DEFAULT_LAB, as_json: Json = False) -> None:
    """List the runs, oldest first."""
    from ..drivers.errors import InputError
    from ..lab import StoredRun

    found, stored = [], open_lab(lab).runs
    for name in stored.ids():
        try:
            facts = StoredRun(stored.folder / f"{name}.sqlite").facts
            found.append({key: facts[key] for key in ("run", "procedure", "status", "simulated", "bench_seconds")})
        except InputError as error:  # one damaged file must not hide the others
            typer.echo(error, err=True)
    rows = [
        (
            run["run"],
            run["procedure"],
            run["status"],
            "simulated" if run["simulated"] else "real",
            duration(run["bench_seconds"]),
        )
        for run in found
    ]
    show({"runs": found}, as_json, [("run", "procedure", "status", "bench", "bench time"), *rows])


@runs.command("show")
def show_stored(run: RunId = "last", lab: LabFile = DEFAULT_LAB, as_json: Json = False) -> None:
    """Show a run's result. With --json, its configuration and instruments too."""
    stored = open_lab(lab).runs.open(run)
    facts = {key: value for key, value in stored.facts.items() if key != "summary"} | {"steps": stored.step_count()}
    brief = {key: facts[key] for key in ("procedure", "status", "error", "started", "seed", "steps") if key in facts}
    events = stored.history()
    facts["events"] = [{key: getattr(event, key) for key in ("bench_s", "time", "kind", "text")} for event in events]
    show(facts | stored.summary, as_json, figures(brief | stored.summary) + happenings(events))


@commands.command()
def report(
    run: RunId = "last",
    out: Annotated[Path | None, typer.Option(help="The file to write; by default beside the runs.")] = None,
    lab: LabFile = DEFAULT_LAB,
    as_json: Json = False,
) -> None:
    """Write a run's report as one HTML file."""
    from .report import write_report

    opened = open_lab(lab)
    stored = opened.runs.open(run)
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("must end in .html", param_hint="--out")
    path = write_report([stored], out or opened.data_dir / "reports" / f"{stored.id}.html")
    show({"report": str(path)}, as_json)
