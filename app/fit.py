"""The resonances of a saved spectrum, and their plot."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..calibration.spectrum_fit import Port, SpectrumFit, fit_resonances
from ..drivers.errors import InputError
from .spectrum_files import SavedSpectrum, port_named, read_spectrum


def fit_file(
    path: str | PathLike[str],
    column: str | int | None = None,
    *,
    port: str | None = None,
    scale: str | None = None,
    plot: str | PathLike[str] | None = None,
) -> dict[str, Any]:
    """What `lightloop fit --json` prints. A PNG is written only if `plot` names one.

    `column` is a name, or a number from 1. `port` (drop, through) and `scale` (db, linear) are otherwise told from
    the column's name, or from its values.
    """
    path, plot = Path(path), Path(plot) if plot else None
    if plot and plot.suffix.lower() != ".png":
        raise InputError(f"the plot's name must end in .png, and {plot} does not")
    if plot and plot.exists() and plot.samefile(path):
        raise InputError(f"the plot would replace {path}; give it another name")
    spectrum = read_spectrum(path, column, scale and scale.lower())
    port = port.lower() if port else port_named(spectrum.column)
    fit = fit_resonances(spectrum.wavelength_nm, spectrum.power, cast(Port | None, port))
    if plot:
        from .fit_plot import draw_fit

        plot.parent.mkdir(parents=True, exist_ok=True)
        draw_fit(spectrum, fit, path.name).savefig(plot, format="png", dpi=130)
    return {
        "file": str(path),
        "column": spectrum.column,
        "other_columns": list(spectrum.other_columns),
        "axis_unit": spectrum.axis_unit,
        "scale": spectrum.scale,
        "points": spectrum.power.size,
        "port": fit.port,
        "resonances": [asdict(resonance) for resonance in fit.resonances],
        "fsr_nm": fit.fsr_nm,
        "ring_fsr_nm": list(fit.ring_fsr_nm),
        "notes": _notes(spectrum, fit),
        "plot": plot and str(plot),
    }


def _notes(spectrum: SavedSpectrum, fit: SpectrumFit) -> list[str]:
    axis_nm = spectrum.wavelength_nm
    steps_nm = np.interp([item.wavelength_nm for item in fit.resonances], axis_nm, np.gradient(axis_nm))
    coarse = np.sum(np.array([item.width_nm for item in fit.resonances]) < 2 * steps_nm)
    notes = [
        (spectrum.left_out, "points left out, for lack of a wavelength or a level"),
        (coarse, "resonances under two samples wide, whose Q is uncertain"),
    ]
    return [f"{text}: {count}" for count, text in notes if count]
