"""A spectrum from a saved table or a Yokogawa trace, whatever its units and direction."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..drivers.errors import InputError
from ..drivers.tables import Columns, read_columns
from ..physics.units import Array, from_db, thz_to_nm

MIN_POINTS = 12
_LIGHT_NM = (200, 20_000)
_NM_PER = {"nm": 1.0, "µm": 1e3, "m": 1e9, "pm": 1e-3}
_THZ_PER = {"THz": 1.0, "GHz": 1e-3, "MHz": 1e-6, "Hz": 1e-12}
_UNITS = {unit.lower(): unit for unit in _NM_PER | _THZ_PER} | {"um": "µm", "μm": "µm"}
_WAVELENGTH, _FREQUENCY = {"wavelength", "wavelengths", "wl", "lambda", "λ"}, {"frequency", "freq"}
_LOGARITHMIC, _LINEAR = {"db", "dbm", "log"}, {"lin", "linear", "w", "mw", "uw", "µw", "μw", "nw", "v", "mv", "volts"}


@dataclass(frozen=True)
class SavedSpectrum:
    wavelength_nm: Array  # ascending
    power: Array  # linear; in mW if the file is in dBm
    column: str
    other_columns: tuple[str, ...]
    axis_unit: str
    left_out: int  # points with a wavelength or a level, but not both
    scale: str  # "db" or "linear", as the file has it


def read_spectrum(path: Path, column: str | int | None = None, scale: str | None = None) -> SavedSpectrum:
    """The levels in `column`, a name or a number from 1; by default the first named drop, or else the first."""
    if scale not in (None, "db", "linear"):
        raise InputError(f"the scale must be db or linear, not {scale!r}")
    table = read_columns(path, "[TRACE DATA]")
    axes = _axes(path, table)
    filled = np.flatnonzero(np.isfinite(table.values).any(axis=0)).tolist()
    names = {n: table.names[n] or str(n + 1) for n in filled if n not in axes and not _counts(table.values[:, n])}
    chosen = _choose(path, names, column)
    axis = max((n for n in axes if n < chosen), default=axes[0])  # each of Yokogawa's traces has its own
    known = np.isfinite(table.values[:, [axis, chosen]]).sum(axis=1)
    rows, left_out = np.flatnonzero(known == 2), int(np.sum(known == 1))
    if rows.size < MIN_POINTS:
        raise InputError(f"{path}: a spectrum needs {MIN_POINTS} points, and column {names[chosen]} has {rows.size}")
    position, level = table.values[rows, axis], table.values[rows, chosen]

    # Only a file of one trace has no header; its settings tell the units.
    settings = {} if any(table.names) else {cells[0].upper(): cells[1:2] for cells in table.preamble}
    axis_name = table.names[axis] or {"0": "wavelength", "1": "frequency"}.get("".join(settings.get("WLFREQ", "")), "")
    unit = _axis_unit(path, axis_name, float(np.median(position)))
    with np.errstate(all="ignore"):
        wavelength_nm = _to_nm(position, unit)
    lines = np.array(table.lines)[rows]
    _require(
        path, lines, (wavelength_nm > _LIGHT_NM[0]) & (wavelength_nm < _LIGHT_NM[1]), f"this is no light in {unit}"
    )

    words = _words(table.names[chosen])
    scale = scale or ("linear" if "BASEL" in settings else "db" if "LSCL" in settings else _scale(words, level))
    if scale == "db":
        level = -level if words & {"loss", "il", "attenuation"} and np.median(level) > 0 else level
        _require(path, lines, level < 200, "this level is too high for dB; try --scale linear")
        level = from_db(level)
    elif level.min() < -level.max():
        raise InputError(
            f"{path}: these levels are negative; for dB add --scale db, or else invert the detector's sign"
        )
    _require(path, lines, np.abs(level) < 1e100, "this level is too large")
    others = tuple(name for n, name in names.items() if n != chosen)
    return SavedSpectrum(*_ascending(path, lines, wavelength_nm, level), names[chosen], others, unit, left_out, scale)


def port_named(column: str) -> str | None:
    drop, through = "drop" in _words(column), bool(_words(column) & {"through", "thru"})
    return None if drop == through else "drop" if drop else "through"


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"/\s*nm\b(?<=[mMwW]/nm)", "", name).lower()))  # dBm/nm is a level


def _counts(values: Array) -> bool:
    """Whether a column only numbers the rows."""
    return bool(values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(values.size)))


def _axes(path: Path, table: Columns) -> list[int]:
    """The columns that are named as wavelength or frequency, or else the first that holds numbers."""
    usable = [n for n, values in enumerate(table.values.T) if np.isfinite(values).any() and not _counts(values)]
    words = {n: _words(table.names[n]) for n in usable}
    marks = _WAVELENGTH | _FREQUENCY | set(_UNITS)
    named = [n for n in usable if words[n] & marks and not words[n] & (_LOGARITHMIC | _LINEAR | {"drop", "through"})]
    if len(named) == len(usable):  # the levels' names mention a wavelength too
        named = named[:1]
    if len(usable) < 2:
        raise InputError(f"{path} needs a column of wavelengths or frequencies, and one of levels")
    return named or usable[:1]


def _choose(path: Path, names: dict[int, str], column: str | int | None) -> int:
    if column is None:
        return next((n for n, name in names.items() if port_named(name) == "drop"), min(names))
    wanted = str(column).strip().lower()
    for matches in (
        [n for n, name in names.items() if name.lower() == wanted],
        [n for n in names if str(n + 1) == wanted],
        [n for n, name in names.items() if _words(name) & {wanted, f"tr{wanted}"}],
    ):
        if len(matches) == 1:
            return matches[0]
    offered = ", ".join(name if name == str(n + 1) else f"{name} ({n + 1})" for n, name in list(names.items())[:20])
    raise InputError(f"{path}: {column!r} does not name one column of levels; there are {offered}")


def _to_nm(position: Array, unit: str) -> Array:
    return position * _NM_PER[unit] if unit in _NM_PER else thz_to_nm(position * _THZ_PER[unit])


def _axis_unit(path: Path, name: str, typical: float) -> str:
    """The unit in the header, or else the one that makes these numbers light."""
    words = _words(name)
    stated = [unit for word, unit in _UNITS.items() if word in words]
    kind = _NM_PER if words & _WAVELENGTH else _THZ_PER if words & _FREQUENCY else _NM_PER | _THZ_PER
    with np.errstate(all="ignore"):
        read_nm = {unit: _to_nm(np.array(typical), unit) for unit in stated or kind}
    possible = [unit for unit, nm in read_nm.items() if _LIGHT_NM[0] < nm < _LIGHT_NM[1]]
    likely = [unit for unit in possible if 600 < read_nm[unit] < 2600] or possible
    if len(likely) == 1:
        return likely[0]
    if likely:
        raise InputError(f"{path}: {typical:g} may be in {' or '.join(likely)}; put the unit in a header")
    if stated:
        raise InputError(f"{path}: the header says {stated[0]}, but {typical:g} {stated[0]} is not light")
    raise InputError(
        f"{path}: the axis, around {typical:g}, is no optical wavelength (nm, µm, m) or frequency (THz, GHz, Hz); "
        "it must be the first column, or be named in a header"
    )


def _scale(words: set[str], level: Array) -> str:
    if words & (_LOGARITHMIC | _LINEAR):
        return "db" if words & _LOGARITHMIC else "linear"
    return "db" if level.min() < -0.25 * level.max() else "linear"  # noise takes linear power only just below zero


def _require(path: Path, lines: Array, holds: Array, otherwise: str) -> None:
    if not holds.all():
        raise InputError(f"{path}, line {lines[np.argmin(holds)]}: {otherwise}")


def _ascending(path: Path, lines: Array, wavelength_nm: Array, power: Array) -> tuple[Array, Array]:
    """One sweep in order. A wavemeter's jitter is sorted out, and points that rounding made equal are averaged."""
    steps = np.diff(wavelength_nm)
    forwards = steps * (np.sign(np.sign(steps).sum()) or 1)
    one_way = forwards >= -5 * np.ptp(wavelength_nm) / steps.size
    ahead = np.maximum.accumulate(np.cumsum(forwards)) - np.cumsum(forwards)
    one_way &= ahead <= 10 * np.ptp(wavelength_nm) / steps.size
    _require(path, lines[1:], one_way, "the axis turns back here; a file must hold one sweep, in order")
    unique_nm, index, counts = np.unique(wavelength_nm, return_inverse=True, return_counts=True)
    if unique_nm.size < max(MIN_POINTS, wavelength_nm.size / 5):
        raise InputError(
            f"{path}: only {unique_nm.size} of its {wavelength_nm.size} wavelengths differ; save more digits, "
            "and with decimal commas separate the columns by semicolons"
        )
    return unique_nm, np.bincount(index, power) / counts
