"""`lightloop fit`: measured spectra, closed forms, noise, and files as people save them."""

import numpy as np
import pytest
from conftest import ROOT, lightloop, result_of
from spectra import EXPECTED, NOISES, doublets, each, measured, rings

from lightloop.app.fit import fit_file
from lightloop.app.spectrum_files import read_spectrum
from lightloop.calibration.resonances import find_resonances
from lightloop.calibration.spectrum_fit import fit_resonances
from lightloop.drivers import AQ6370, InputError
from lightloop.physics.units import nm_to_thz

pytestmark = pytest.mark.filterwarnings("error")
both_ports = pytest.mark.parametrize("port", ["drop", "through"])
MEASURED = ROOT.parent / "shared" / "data" / "rings"


@pytest.mark.skipif(not MEASURED.is_dir(), reason="the measured spectra are not part of the project")
@both_ports
@pytest.mark.parametrize("name", EXPECTED)
def test_measured_spectra(name, port):
    count, wavelengths_nm, qs, split = EXPECTED[name]
    spectrum = read_spectrum(MEASURED / f"{name}.csv", f"{port}_db")
    fit = fit_resonances(spectrum.wavelength_nm, spectrum.power)
    nearest = np.abs(each(fit, "wavelength_nm")[:, None] - wavelengths_nm).argmin(axis=0)
    assert (fit.port, len(fit.resonances), len(fit.ring_fsr_nm)) == (port, count, 1)
    assert each(fit, "wavelength_nm")[nearest] == pytest.approx(wavelengths_nm, abs=0.02 if port == "drop" else 0.03)
    assert each(fit, "q")[nearest] == pytest.approx(qs, rel=0.15)
    assert (each(fit, "splitting_nm")[nearest] > 0).tolist() == split
    assert fit.fsr_nm == pytest.approx(np.diff(wavelengths_nm).mean(), rel=0.01)


@both_ports
@pytest.mark.parametrize(
    ("q", "fsr_nm", "span_nm", "step_nm"),
    [(1000, 12, 90, 0.02), (2000, 2.5, 31, 0.02), (15000, 9, 100, 0.01), (15000, 9, 60, 0.06), (1e6, 0.8, 3, 2e-4)],
    ids=["low Q", "low finesse", "envelope", "coarse", "high Q"],
)
def test_one_ring(rng, port, q, fsr_nm, span_nm, step_nm):
    axis_nm = 1550 + np.arange(-span_nm / 2, span_nm / 2, step_nm)
    axis_nm += rng.uniform(-0.3, 0.3, axis_nm.size) * step_nm
    power, (true_nm,) = rings(axis_nm, port, 1550.0, q, fsr_nm)
    fit = fit_resonances(axis_nm, measured(rng, axis_nm, power))
    assert fit.port == port
    assert each(fit, "wavelength_nm") == pytest.approx(true_nm, abs=0.06 * 1550 / q)
    assert each(fit, "q") == pytest.approx(q * 1550 / true_nm, rel=0.12)
    assert fit.ring_fsr_nm == pytest.approx([fsr_nm], rel=0.01)


@both_ports
def test_extinction_and_the_fitted_curve(port):
    axis_nm = np.arange(1535, 1565, 0.005)
    power, _ = rings(axis_nm, port, 1550.0, 8000, 10)
    fit = fit_resonances(axis_nm, 3e-7 * power)
    assert each(fit, "extinction_db") == pytest.approx([10 * np.log10(power.max() / power.min())] * 3, abs=0.3)
    near = np.abs(axis_nm - 1550) < 0.4
    assert fit.fitted[near] == pytest.approx(3e-7 * power[near], abs=1e-9)


@both_ports
def test_a_close_up_has_no_fsr(rng, port):
    axis_nm = np.linspace(1549.7, 1550.4, 700)
    fit = fit_resonances(axis_nm, measured(rng, axis_nm, rings(axis_nm, port, 1550.0, 15000, 10)[0]))
    assert (fit.port, fit.fsr_nm) == (port, None)
    assert each(fit, "q") == pytest.approx([15000], rel=0.03)


@both_ports
def test_a_doublet_is_one_resonance_with_the_q_of_a_mode(rng, port):
    axis_nm, centres_nm = np.arange(1528, 1572, 0.005), 1532 + 9 * np.arange(5)
    splittings_nm = np.array([0.09, 0, 0.16, 0.4, 0.12])
    fit = fit_resonances(axis_nm, measured(rng, axis_nm, doublets(axis_nm, port, centres_nm, splittings_nm, 0.08)))
    assert each(fit, "wavelength_nm") == pytest.approx(centres_nm, abs=0.005)
    assert each(fit, "width_nm") == pytest.approx([0.08] * 5, rel=0.05)
    assert each(fit, "splitting_nm") == pytest.approx(splittings_nm, abs=0.01)
    assert fit.ring_fsr_nm == pytest.approx([9], abs=0.01)


@both_ports
@pytest.mark.parametrize(
    ("centres_nm", "q", "fsr_nm", "ends_nm"),
    [
        ([1547, 1549, 1551, 1553], 10000, 10, (1535, 1565)),
        (1546 + 0.8 * np.arange(8), 30000, 10, (1544, 1563)),
        ([1548, 1549, 1550.1, 1551], 2200, 10, (1544, 1565)),
        ([1550, 1550.35], 20000, 10, (1535, 1565)),
        ([1548, 1550.7, 1552.1], 15000, [8, 9.3, 11], (1525, 1578)),
    ],
    ids=["evenly spaced", "eight", "overlapping", "close", "different FSRs"],
)
def test_rings_on_one_bus_are_separated(rng, port, centres_nm, q, fsr_nm, ends_nm):
    axis_nm = np.arange(*ends_nm, 0.01)
    power, true_nm = rings(axis_nm, port, centres_nm, q, fsr_nm)
    fit = fit_resonances(axis_nm, power * (1 + 0.002 * rng.normal(size=power.size)))
    assert len(fit.ring_fsr_nm) == len(true_nm)
    for ring, orders_nm in enumerate(sorted(true_nm, key=min)):
        assert each(fit, "wavelength_nm", ring) == pytest.approx(orders_nm, abs=0.1 * 1550 / q)
        assert fit.ring_fsr_nm[ring] == pytest.approx(np.diff(orders_nm).mean(), rel=0.01)
    assert each(fit, "q") == pytest.approx(q, rel=0.2)


def test_the_twins_osa_in_broadband_light(rig):
    rig.radar.operate("light", {"source": "broadband"})
    spectrum = rig.open(AQ6370, "radar_osa").sweep(1540, 1564, resolution_nm=0.02)
    fit = fit_resonances(spectrum.wavelength_nm, spectrum.power_mw)
    assert fit.port == "drop"
    assert fit.ring_fsr_nm == pytest.approx([10] * 4, rel=0.03)
    quick_nm = find_resonances(spectrum.wavelength_nm, spectrum.power_mw).wavelength_nm
    assert np.abs(each(fit, "wavelength_nm")[:, None] - quick_nm[1:-1]).min(axis=0).max() < 0.03


@pytest.mark.parametrize("kind", NOISES)
def test_nothing_is_found_in_noise(rng, kind):
    axis_nm = np.linspace(1510, 1590, 2001)
    for _ in range(3):
        fit = fit_resonances(axis_nm, NOISES[kind](rng, axis_nm))
        assert (fit.resonances, fit.fsr_nm, fit.port) == ((), None, None)


@pytest.mark.parametrize(
    "arguments", [([2, 1], [1, 1]), ([1, 2], [1, np.nan]), ([1, 2], [1]), ([1, 2], [1, 1], "add")], ids=str
)
def test_wrong_arrays_are_refused(arguments):
    with pytest.raises(InputError):
        fit_resonances(*arguments)


NM = np.linspace(1545, 1565, 401)
POWER = rings(NM, "drop", 1550.0, 4000, 10)[0]
DB, THZ = 10 * np.log10(POWER), nm_to_thz(NM)
YOKOGAWA = '70BCSV \t\n// AQ6370D OPTICAL SPECTRUM ANALYZER //\n5\n"CTRWL",1555.0\n{}\n"MEAS"\n\n"[TRACE DATA]"\n'
ALL_TRACES = "70BCSVG\n[TRACE A]\n1,2,3,4\n[TRACE DATA]\nTrA(WL),TrA(LEVEL)[LOG],TrB(WL),TrB(LEVEL)[LIN]\n"


def rows(*columns, between=","):
    return "".join(between.join(f"{value:.12g}" for value in row) + "\n" for row in zip(*columns, strict=True))


def saved(tmp_path, text):
    (tmp_path / "ring.csv").write_bytes(text.encode())
    return tmp_path / "ring.csv"


FILES = {
    "no header": (rows(NM, DB), None),
    "metres, linear": (rows(NM * 1e-9, POWER, between="\t"), None),
    "µm, descending": (rows(NM[::-1] / 1e3, DB[::-1], between="  "), None),
    "THz": (rows(THZ, POWER), None),
    "GHz": ("Frequency (GHz) Power (mW)\n" + rows(THZ * 1e3, POWER, between=" "), None),
    "Hz": (rows(THZ * 1e12, DB), None),
    "spreadsheet": ("\ufeffChip 3;\n\nλ;P\nnm;dBm\n" + rows(NM, DB, between=";").replace(".", ",") + ";\n", None),
    "settings above": ("Resolution,0.02\nPoints,401\n" + rows(NM, DB), None),
    "numpy": ("# wavelength,through,drop\n" + rows(NM, DB - 1, DB), None),
    "pandas": (",level_dbm,wl_nm\n" + rows(np.arange(NM.size), DB, NM), None),
    "by name": ("nm,drop_db,Through_dB\n" + rows(NM, DB - 1, DB), "THROUGH_DB"),
    "by number": (rows(NM, DB - 1, DB), 3),
    "loss": ("wavelength [nm],loss [dB]\n" + rows(NM, -DB), None),
    "gaps": ("nm,dB\n1544.9,nan\n" + rows(NM, DB) + "1565.1,\n", None),
    "a gap within": (rows(NM[:99], DB[:99]) + "1549.92,\n" + rows(NM[99:], DB[99:]), None),
    "in rows": ("wavelength," + rows(*NM[:, None]) + "channel_1," + rows(*DB[:, None]), "channel_1"),
    "Yokogawa": ((YOKOGAWA.format('"LSCL",10.0') + rows(NM, DB, between=", ")).replace("\n", "\r\n"), None),
    "Yokogawa THz": (YOKOGAWA.format('"WLFREQ", 1\n"BASEL",0') + rows(THZ, POWER, between=", "), None),
    "all traces": (ALL_TRACES + rows(NM + 9, DB, NM, POWER) + "1574.1,-50,,\n", "b"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_spectrum_reads_the_same_however_it_was_saved(tmp_path, name):
    text, column = FILES[name]
    spectrum = read_spectrum(saved(tmp_path, text), column)
    assert spectrum.wavelength_nm == pytest.approx(NM, abs=1e-6)
    assert spectrum.power == pytest.approx(POWER, rel=1e-6)


BAD_FILES = {
    "holds no numbers": "wavelength,level\n",
    "no row with two numbers": rows(NM),
    "needs 12 points": rows(NM[:5], DB[:5]),
    "line 402: '-3O' is not a number": rows(NM, DB) + "1566,-3O\n" + rows(NM + 30, DB),
    "line 2: 'about 1544.9' is not": "nm,a,b\nabout 1544.9,-3.5,-4.5\n" + rows(NM, DB, DB),
    "write '1,550.25' as a plain number": rows(NM, DB, between=";") + "1,550.25;-3\n",
    "line 402: the axis turns back": rows(NM, DB) + rows(NM, DB),
    "header says nm, but": "wavelength_nm,dB\n" + rows(NM * 1e-9, DB),
    "no optical wavelength": rows(DB, NM),
    "save more digits": rows(NM, DB).replace(".", ","),
    "line 101: this level is too high": "nm,dB\n" + rows(NM, np.where(np.arange(NM.size) == 99, 999, DB)),
    "too high for dB": "nm,dB\n" + rows(NM, 1e4 * POWER),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_doubtful_file_names_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=message):
        read_spectrum(saved(tmp_path, BAD_FILES[message]))


def test_options_override_the_file(tmp_path):
    path = saved(tmp_path, "nm,through\n" + rows(NM, DB + 40))
    result = fit_file(path, port="drop", scale="dB")
    assert [item["q"] for item in result["resonances"]] == pytest.approx([4000] * 2, rel=0.02)
    with pytest.raises(InputError, match=r"there are through \(2\)"):
        fit_file(path, "drop")


def test_missing_points_and_coarse_sampling_are_noted(tmp_path):
    notes = fit_file(saved(tmp_path, rows(NM[::3], rings(NM[::3], "drop", 1550.0, 7000, 10)[0]) + "1566,nan\n"))[
        "notes"
    ]
    assert [(note.split()[0], note[-1]) for note in notes] == [("points", "1"), ("resonances", "2")]


def test_the_plot_never_replaces_the_data(tmp_path):
    path = saved(tmp_path, rows(NM, DB)).rename(tmp_path / "ring.png")
    with pytest.raises(InputError, match="would replace"):
        fit_file(path, plot=path)


def test_a_spectrum_without_resonances_is_plotted_too(tmp_path):
    result = fit_file(saved(tmp_path, rows(NM, 0 * NM)), plot=tmp_path / "flat.png")
    assert (result["resonances"], (tmp_path / "flat.png").read_bytes()[:4]) == ([], b"\x89PNG")


def test_the_command(tmp_path):
    path = saved(tmp_path, "nm,$\\nonsense$,other\n" + rows(NM, DB, DB))  # as mathtext, the name would not draw
    (tmp_path / "here").mkdir()
    result = result_of("fit", path, cwd=tmp_path / "here")
    assert [item["wavelength_nm"] for item in result["resonances"]] == pytest.approx([1550, 1560.065], abs=0.002)
    assert (tmp_path / "here" / "ring-fit.png").read_bytes()[:4] == b"\x89PNG"
    printed = lightloop("fit", path, "--column", "OTHER", "--out", "mine.png", cwd=tmp_path).stdout
    assert all(word in printed for word in ("other", "1550.000", "10.06 nm", "mine.png"))
