"""A spectrum with its fit, and a closer look at a few resonances."""

import numpy as np
from matplotlib.figure import Figure

from ..calibration.spectrum_fit import SpectrumFit
from .spectrum_files import SavedSpectrum
from .thinning import extremes

_CLOSE_UPS, _MOST_DRAWN, _MOST_NAMED = 4, 20_000, 9


def draw_fit(spectrum: SavedSpectrum, fit: SpectrumFit, name: str) -> Figure:
    axis_nm, found = spectrum.wavelength_nm, fit.resonances
    top = np.abs(spectrum.power).max() or 1.0
    level_db, fitted_db = (10 * np.log10(np.maximum(power / top, 1e-8)) for power in (spectrum.power, fit.fitted))
    shown = [found[n] for n in np.unique(np.linspace(0, len(found) - 1, _CLOSE_UPS + 2).round().astype(int)) if found]
    shown = shown[1:-1] if len(shown) > _CLOSE_UPS + 1 else shown[:_CLOSE_UPS]
    figure = Figure(figsize=(11, 7 if shown else 4), layout="constrained")
    grid = figure.add_gridspec(2 if shown else 1, max(len(shown), 1))

    whole = figure.add_subplot(grid[0, :])
    drawn = extremes(level_db, _MOST_DRAWN)
    whole.plot(axis_nm[drawn], level_db[drawn], "0.6", linewidth=0.8, label="measured")
    whole.set(xlabel="Wavelength (nm)", ylabel="Level (dB from the highest)", ylim=whole.get_ylim())
    whole.ticklabel_format(useOffset=False)
    verdict = f"{fit.port} port" if found else "no resonances"
    whole.set_title(f"{name[:60]}, column {spectrum.column[:40]}: {verdict}", parse_math=False)
    if not found:
        return figure
    whole.plot(axis_nm[drawn], fitted_db[drawn], "k", linewidth=0.8, label="fit")
    for ring, fsr_nm in enumerate(fit.ring_fsr_nm):
        centres_nm = [item.wavelength_nm for item in found if item.ring == ring]
        label = f"ring {ring}" + (f", FSR {fsr_nm:.4g} nm" if fsr_nm else "") if ring < _MOST_NAMED else None
        place = whole.get_xaxis_transform()
        whole.plot(centres_nm, [0.985] * len(centres_nm), f"C{ring % 10}v", markersize=5, transform=place, label=label)
    figure.legend(*whole.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)

    for index, item in enumerate(shown):
        axis = figure.add_subplot(grid[1, index])
        near = np.abs(axis_nm - item.wavelength_nm) < 3 * item.width_nm + item.splitting_nm / 2
        detuning_pm, most = 1e3 * (axis_nm[near] - item.wavelength_nm), spectrum.power[near].max(initial=1e-12 * top)
        axis.plot(detuning_pm, spectrum.power[near] / most, f"C{item.ring % 10}.", markersize=4)
        axis.plot(detuning_pm, fit.fitted[near] / most, "k", linewidth=0.8)
        title = f"{item.wavelength_nm:.3f} nm, Q {item.q:,.0f}" + (" (doublet)" if item.splitting_nm else "")
        axis.set_title(title, fontsize=9)
        axis.set(xlabel="Detuning (pm)", ylabel="" if index else "Power / highest nearby")
    return figure
