"""The command that fits a saved spectrum."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .terminal import Json, show

commands = typer.Typer()
_HEADINGS = ("ring", "wavelength (nm)", "Q", "width (pm)", "extinction (dB)", "splitting (pm)")


@commands.command()
def fit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, or a Yokogawa CSV file.")],
    column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Or its number, from 1. By default the one named drop, or the first levels."),
    ] = None,
    port: Annotated[str | None, typer.Option(metavar="drop|through", help="By default, told from the file.")] = None,
    scale: Annotated[str | None, typer.Option(metavar="db|linear", help="By default, told from the file.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The plot; by default <name>-fit.png in the current folder.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find the resonances in a saved spectrum, with their Q, extinction and FSR, and plot them."""
    from .fit import fit_file

    result = fit_file(file, column, port=port, scale=scale, plot=out or f"{file.stem}-fit.png")
    show(result, as_json, _summary(result))
    if result["resonances"] and not as_json:
        print()
        show(result, False, [_HEADINGS, *map(_row, result["resonances"])])


def _summary(result: dict[str, Any]) -> list[tuple[str, str]]:
    others, scale = ", ".join(result["other_columns"][:8]), "dB" if result["scale"] == "db" else "linear"
    fsrs = ", ".join(f"{fsr_nm:.4g} nm" if fsr_nm else "unknown" for fsr_nm in result["ring_fsr_nm"])
    rows = [
        ("column", result["column"] + (f" (--column also takes {others})" if others else "")),
        ("read as", f"{result['points']:,} points, {scale} against {result['axis_unit']}"),
        ("port", result["port"]),
        ("resonances", str(len(result["resonances"]) or "none found")),
        ("FSR" if len(result["ring_fsr_nm"]) < 2 else "FSR of each ring", fsrs),
        *(("note", note) for note in result["notes"]),
        ("plot", result["plot"]),
    ]
    return [row for row in rows if row[1]]


def _row(item: dict[str, Any]) -> tuple[str, ...]:
    return (
        str(item["ring"]),
        f"{item['wavelength_nm']:.{3 if item['width_nm'] > 0.01 else 4}f}",
        f"{item['q']:,.0f}",
        f"{1e3 * item['width_nm']:.1f}",
        f"{item['extinction_db']:.1f}",
        f"{1e3 * item['splitting_nm']:.1f}" if item["splitting_nm"] else "-",
    )
