"""The commands that read stored runs."""

import time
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
def list_stored(lab: LabFile = DEFAULT_LAB, as_json: Json = False) -> None:
    """List the runs, oldest first."""
    from .listing import list_runs

    found = list_runs(open_lab(lab))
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
    from .report import report_run

    show({"report": str(report_run(open_lab(lab).runs.open(run), out))}, as_json)


@runs.command()
def export(
    run: RunId = "last",
    out: Annotated[Path | None, typer.Option(help="A .nc, .csv or .mat file; by default beside the runs.")] = None,
    kind: Annotated[str | None, typer.Option("--format", help="netcdf, csv or mat; by default as --out ends.")] = None,
    readings: Annotated[bool, typer.Option("--readings", help="Export each step, not the result.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    lab: LabFile = DEFAULT_LAB,
    as_json: Json = False,
) -> None:
    """Write a run's arrays as netCDF, CSV or MATLAB files."""
    from .exports import export_run

    stored = open_lab(lab).runs.open(run)
    files = export_run(stored, out, format=kind, readings=readings, force=force)
    about = {key: stored.facts[key] for key in ("run", "status", "simulated")}
    show(about | {"files": [str(file) for file in files]}, as_json)


@commands.command()
def watch(
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any that is free.")] = 0,
    lab: LabFile = DEFAULT_LAB,
    as_json: Json = False,
) -> None:
    """Serve a read-only page with the runs and live plots, on 127.0.0.1, until stopped."""
    from .watch import Watch

    with Watch(open_lab(lab), port) as page:
        show({"url": page.url}, as_json)
        typer.echo("Open this in a browser. Ctrl-C stops the page, and no run.", err=True)
        while True:
            time.sleep(3600)
