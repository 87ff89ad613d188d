"""WaveShaper profiles on their grid of whole GHz, and the maker's WSP and UCF files."""

import math
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..physics.units import Array
from .errors import InputError
from .tables import read_table

BLOCKS_ABOVE_DB = 40
_OFF_GRID_GHZ = 0.05


class FilterProfile:
    """A row for each GHz of some part of the band. Port 0, or over 40 dB, blocks; so do frequencies not listed."""

    def __init__(
        self, frequency_thz: ArrayLike, attenuation_db: ArrayLike = 0.0, phase_rad: ArrayLike = 0.0, port: ArrayLike = 1
    ) -> None:
        try:
            columns = np.array(np.broadcast_arrays(frequency_thz, attenuation_db, phase_rad, port), float)
        except (ValueError, TypeError):
            columns = np.empty(0)
        if columns.ndim != 2 or not columns.size:
            raise InputError("a profile needs a row of frequencies, and one value or as many for each of the others")
        if problem := _first_problem(columns.T):
            raise InputError(f"row {problem[0]} of the profile: {problem[1]}")
        thz, self.attenuation_db, self.phase_rad, ports = columns[:, np.argsort(columns[0])]
        self.ghz: Array = np.rint(thz * 1e3).astype(int)
        self.port: Array = ports.astype(int)

    @property
    def frequency_thz(self) -> Array:
        return self.ghz / 1e3

    @property
    def passes(self) -> Array:
        return np.asarray((self.port > 0) & (self.attenuation_db <= BLOCKS_ABOVE_DB))

    @classmethod
    def read_wsp(cls, path: str | Path) -> Self:
        lines, table = _read(Path(path), "THz, attenuation in dB, phase in rad and port")
        if problem := _first_problem(table):
            raise InputError(f"{path}, line {lines[problem[0]]}: {problem[1]}")
        return cls(*table.T)

    @classmethod
    def read_ucf(cls, path: str | Path, centre_thz: float, width_ghz: int, port: int = 1) -> Self:
        """A shape around a centre. As in the maker's software, each GHz takes the nearest row as it is."""
        lines, table = _read(Path(path), "offset in THz, attenuation in dB and phase in rad")
        if not (100 < centre_thz < 300 and 10 <= width_ghz <= 100_000 and width_ghz == int(width_ghz)):
            raise InputError(f"a UCF needs a centre in THz and 10 or more whole GHz, not {centre_thz} and {width_ghz}")
        order = np.argsort(table[:, 0], kind="stable")
        offsets_ghz, attenuation_db, phase_rad = (table[order] * [1e3, 1, 1]).T
        for wrong, reason in (
            (~(np.abs(offsets_ghz) < 50e3), "the first column must be an offset from the centre, in THz"),
            (np.diff(offsets_ghz, prepend=np.nan) == 0, "this offset is given twice"),
            (attenuation_db < 0, "the attenuation must not be negative"),
        ):
            if wrong.any():
                raise InputError(f"{path}, line {lines[order[wrong.argmax()]]}: {reason}")
        ghz = band_ghz(centre_thz, int(width_ghz))
        edges_ghz = ((offsets_ghz[1:] + offsets_ghz[:-1]) / 2).round(6)
        nearest = np.searchsorted(edges_ghz, np.array(ghz) - round(centre_thz * 1e3), side="right")
        return cls(np.array(ghz) / 1e3, attenuation_db[nearest], phase_rad[nearest], port)

    def write_wsp(self, path: str | Path) -> None:
        rows = zip(self.ghz.tolist(), self.attenuation_db, self.phase_rad, self.port, strict=True)
        Path(path).write_text("".join(wsp_frequency(ghz) + wsp_setting(*rest) for ghz, *rest in rows), encoding="ascii")


def band_ghz(centre_thz: float, width_ghz: int) -> range:
    """As in the maker's samples: 100 GHz around 194 THz is 193.950 to 194.049."""
    first = round(centre_thz * 1e3) - width_ghz // 2
    return range(first, first + width_ghz)


def wsp_frequency(ghz: int) -> str:
    return f"{ghz / 1e3:.3f}"


def wsp_setting(attenuation_db: float, phase_rad: float, port: int) -> str:
    """What follows the frequency in a row."""
    return f"\t{attenuation_db + 0.0:.2f}\t{phase_rad % math.tau:.4f}\t{port}\n"


def _read(path: Path, columns: str) -> tuple[list[int], Array]:
    lines, table = read_table(path, any_space=True)
    if table.shape[1] != columns.count(",") + 2:
        raise InputError(f"{path} has {table.shape[1]} columns, and should have {columns}")
    return lines, table


def _first_problem(rows: Array) -> tuple[int, str] | None:
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        return int(finite.argmin()), "every value must be a finite number"
    thz, attenuation_db, _, port = rows.T
    ghz = np.rint(thz.clip(0, 1e6) * 1e3)
    step = -1 if ghz[-1] < ghz[0] else 1
    for wrong, reason in (
        ((thz < 100) | (thz > 300), "the frequency must be in THz"),
        (np.abs(thz * 1e3 - ghz) > _OFF_GRID_GHZ, "the frequency must be a whole number of GHz"),
        (ghz != ghz[0] + step * np.arange(ghz.size), "frequencies must be 0.001 THz apart, with no gap"),
        (attenuation_db < 0, "the attenuation must not be negative"),
        (~np.isin(port, range(65)), "the port must be a whole number, or 0 to block"),
    ):
        if wrong.any():
            return int(wrong.argmax()), reason
    return None
