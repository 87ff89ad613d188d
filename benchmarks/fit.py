"""The figures of docs/results.md for `lightloop fit`: synthetic spectra, noise, and measured files."""

import argparse
import sys
from pathlib import Path

import numpy as np

from lightloop.app.spectrum_files import read_spectrum
from lightloop.calibration.spectrum_fit import fit_resonances
from lightloop.physics.units import from_db

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from spectra import EXPECTED, NOISES, doublets, each, measured, rings

PORTS = ("drop", "through")
AXIS_NM = np.linspace(1525, 1575, 10_001)


def bus(port, centres_nm, q, fsr_nm):
    """The power, each ring's orders, and the width of each order."""
    power, orders_nm = rings(AXIS_NM, port, centres_nm, q, fsr_nm)
    firsts_nm = np.atleast_1d(centres_nm)
    return power, orders_nm, [nm**2 / first / q for nm, first in zip(orders_nm, firsts_nm, strict=True)]


def one_ring(rng, port):
    return bus(port, rng.uniform(1545, 1555), 10 ** rng.uniform(3.3, 5), rng.uniform(4, 15))


def split(rng, port):
    centres_nm, width_nm = rng.uniform(1531, 1533) + 9 * np.arange(5), rng.uniform(0.03, 0.1)
    power = doublets(AXIS_NM, port, centres_nm, rng.uniform(width_nm, 0.2, 5), width_nm)
    return power, [centres_nm], [np.full(5, width_nm)]


def one_size(rng, port):
    centres_nm = rng.uniform(1540, 1550) + rng.uniform(0.5, 1.3, rng.integers(2, 7)).cumsum()
    return bus(port, centres_nm, rng.uniform(8000, 40_000), 10)


def three_sizes(rng, port):
    return bus(port, rng.uniform(1545, 1555, 3), rng.uniform(15_000, 40_000), rng.uniform(6, 12, 3))


def rippled(rng, port):
    power, orders_nm, widths_nm = bus(port, rng.uniform(1545, 1555), rng.uniform(3000, 15_000), 10)
    period_nm = rng.uniform(1, 3) * widths_nm[0].mean()
    return power * from_db(0.5 * np.sin(2 * np.pi * AXIS_NM / period_nm)), orders_nm, widths_nm


KINDS = {
    "One ring, Q 2,000 to 100,000": one_ring,
    "Doublets, split by 1 width to 0.2 nm": split,
    "2 to 6 rings of one size": one_size,
    "3 rings of different sizes": three_sizes,
    "One ring in 1 dB of ripple, 1 to 3 widths long": rippled,
}


def trial(kind, seed):
    """Each true resonance's errors, NaN if it was missed; the false finds; and whether the rings' FSRs are right."""
    rng, port = np.random.default_rng(seed), PORTS[seed % 2]
    power, orders_nm, widths_nm = kind(rng, port)
    fit = fit_resonances(AXIS_NM, measured(rng, AXIS_NM, power))
    true_nm, width_nm = np.concatenate(orders_nm), np.concatenate(widths_nm)
    off = np.abs(each(fit, "wavelength_nm")[:, None] - true_nm) / width_nm
    errors = np.full((true_nm.size, 2), np.nan)
    for index, item in enumerate(fit.resonances):
        if off[index, nearest := off[index].argmin()] < 0.5:
            errors[nearest] = off[index, nearest], abs(item.q * width_nm[nearest] / true_nm[nearest] - 1)
    true_fsr_nm = sorted(np.median(np.diff(nm)) for nm in orders_nm)
    found_fsr_nm = sorted(fsr_nm or 0 for fsr_nm in fit.ring_fsr_nm)
    right = len(found_fsr_nm) == len(true_fsr_nm) and np.allclose(found_fsr_nm, true_fsr_nm, rtol=0.02)
    return errors, len(fit.resonances) - np.isfinite(errors[:, 0]).sum(), right


def print_synthetic(trials):
    print(f"{trials} synthetic spectra of each kind, half of each port. Errors are median / 99th percentile.\n")
    print("| Spectrum | Resonances | Found | False | Centre, widths | Q, % | Rings and FSRs right |")
    print("|---|---|---|---|---|---|---|")
    for label, kind in KINDS.items():
        errors, false, right = zip(*(trial(kind, 1000 + n) for n in range(trials)), strict=True)
        centre, q = np.concatenate(errors).T
        spread = "{:.3f} / {:.3f} | {:.1f} / {:.1f}".format(*np.nanpercentile([centre, 100 * q], [50, 99], 1).T.flat)
        print(
            f"| {label} | {q.size:,} | {np.isfinite(q).mean():.1%} | {sum(false)} | {spread} | {np.mean(right):.0%} |"
        )


def print_noise(trials):
    axis_nm, counts = np.linspace(1510, 1590, 2001), []
    for noise in NOISES.values():
        powers = (noise(np.random.default_rng(1000 + n), axis_nm) for n in range(trials))
        counts.append(sum(bool(fit_resonances(axis_nm, power).resonances) for power in powers))
    print(f"\n| Noise | {' | '.join(NOISES)} |\n|---{'|---' * len(NOISES)}|")
    print(f"| Spectra with a false find, of {trials} | {' | '.join(map(str, counts))} |")


def print_measured(folder):
    print(
        "\n| Measured file | Port | Resonances, found / there | Worst centre, pm | Worst Q, % | Doublets told right |"
    )
    print("|---|---|---|---|---|---|")
    for name, (count, wavelengths_nm, qs, doublet) in EXPECTED.items():
        for port in PORTS:
            spectrum = read_spectrum(folder / f"{name}.csv", f"{port}_db")
            fit = fit_resonances(spectrum.wavelength_nm, spectrum.power, port)
            off_pm = 1e3 * np.abs(each(fit, "wavelength_nm")[:, None] - wavelengths_nm)
            nearest = off_pm.argmin(axis=0)
            worst = f"{off_pm.min(axis=0).max():.0f} | {100 * np.abs(each(fit, 'q')[nearest] / qs - 1).max():.1f}"
            told = np.sum((each(fit, "splitting_nm")[nearest] > 0) == doublet)
            print(f"| {name} | {port} | {len(fit.resonances)} / {count} | {worst} | {told} of {len(doublet)} |")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", nargs="?", type=Path, help=f"holds the CSV files {', '.join(EXPECTED)}")
    options.add_argument("--trials", type=int, default=80)
    given = options.parse_args()
    print_synthetic(given.trials)
    print_noise(given.trials)
    if given.folder:
        print_measured(given.folder)
