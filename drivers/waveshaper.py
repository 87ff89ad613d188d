"""Coherent WaveShaper A-series programmable filters."""

import io
import math
from collections.abc import Iterable, Sequence

import numpy as np

from ..physics.units import Array
from .clock import Clock
from .data import Passband
from .errors import InputError
from .instrument import Identity, exclusive
from .links import HttpLink
from .profiles import FilterProfile, band_ghz, wsp_frequency, wsp_setting
from .web import WebInstrument

_NARROWEST_GHZ = 10
_Part = tuple[Iterable[int], float, float, int]  # rows, by their GHz, that share an attenuation, a phase and a port


class WaveShaper(WebInstrument):
    """`settle_s` is how long the light takes to follow after the unit has accepted a profile."""

    def __init__(
        self,
        link: str | HttpLink,
        *,
        port: int = 1,
        settle_s: float = 1.0,
        name: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        super().__init__(link, name, clock)
        self._settle_s, self._settled_at = settle_s, -math.inf
        self._wanted: str | None = None
        self._loaded: str | None = None
        with self._opening():
            info = self._introduce("/waveshaper/devinfo", "model", "sno", "ver", "startfreq", "stopfreq", "portcount")
            with self._talking("/waveshaper/devinfo"):
                identity = Identity("Coherent", str(info["model"]), str(info["sno"]), str(info["ver"]))
                # Whole GHz: a grid counted in floating point can lose a row.
                self._grid_ghz = range(round(info["startfreq"] * 1e3), round(info["stopfreq"] * 1e3))
                self.ports = int(info["portcount"])
                if not 100_000 < self._grid_ghz.start < self._grid_ghz.stop < 300_000:
                    raise ValueError(f"a band of {info['startfreq']} to {info['stopfreq']} THz")
            self._identify(identity, "500", "1000", "2000", "4000", "16000")
            self._port = self._whole("the port", port, 1, self.ports)
            if not 0 <= settle_s < math.inf:
                raise self._refuse(f"settle_s must be 0 or more, not {settle_s}")
        self._frequencies = list(map(wsp_frequency, self._grid_ghz))
        self._blocked = [thz + "\t60\t0\t0\n" for thz in self._frequencies]

    @property
    def frequency_thz(self) -> Array:
        """Every row of this unit's band."""
        return np.arange(self._grid_ghz.start, self._grid_ghz.stop) / 1e3

    @exclusive
    def load(self, profile: Sequence[Passband] | FilterProfile, *, wait: bool = True, force: bool = False) -> bool:
        """Pass these bands, or this profile, and block the rest. Returns whether it had to be uploaded.

        The profile that this driver loaded last is sent again only with `force`.
        """
        text = self.check(profile)
        changed = force or text != self._loaded
        if changed:
            self._upload(text)
        if wait:
            self.wait_settled()
        return changed

    def wait_settled(self) -> None:
        self.clock.sleep(max(0.0, self._settled_at - self.clock.now()))

    @exclusive
    def restore(self) -> None:
        if self._wanted is not None:
            self._upload(self._wanted)
            self.wait_settled()

    def profile(self) -> FilterProfile:
        """What the unit holds now."""
        with self._talking("/waveshaper/getprofile"):
            text = self._fetch("/waveshaper/getprofile").decode()
            try:
                return FilterProfile(*np.loadtxt(io.StringIO(text), usecols=range(4), ndmin=2).T)
            except InputError as error:
                raise ValueError(str(error)) from None

    def check(self, profile: Sequence[Passband] | FilterProfile) -> str:
        """The text that `load` would send: always the full band, since the fate of unlisted rows is undocumented."""
        if isinstance(profile, FilterProfile):
            parts = self._listed(profile)
        elif isinstance(profile, Sequence) and all(isinstance(band, Passband) for band in profile):
            parts = [self._flat(band) for band in profile]
        else:
            raise self._refuse("it takes a list of Passband, or a FilterProfile such as FilterProfile.read_wsp(path)")
        rows, first = self._blocked.copy(), self._grid_ghz.start
        if self.identity.model.startswith("500") and any(phase_rad for _, _, phase_rad, _ in parts):
            raise self._refuse(f"the {self.identity.model} cannot set a phase")
        for each_ghz, attenuation_db, phase_rad, port in parts:
            setting = wsp_setting(attenuation_db, phase_rad, port)
            for ghz in each_ghz:
                if rows[index := ghz - first] is not self._blocked[index]:
                    raise self._refuse(f"two bands overlap at {ghz / 1e3} THz")
                rows[index] = self._frequencies[index] + setting
        return "".join(rows)

    def _upload(self, text: str) -> None:
        self._wanted, self._loaded = text, None
        self._command("/waveshaper/loadprofile", {"type": "wsp", "wsp": text})
        self._loaded, self._settled_at = text, self.clock.now() + self._settle_s

    def _band_text(self) -> str:
        return f"{self._grid_ghz[0] / 1e3} to {self._grid_ghz[-1] / 1e3} THz"

    def _flat(self, band: Passband) -> _Part:
        if not (math.isfinite(band.centre_thz + band.phase_rad) and 0 <= band.attenuation_db <= 30):
            raise self._refuse(f"{band} needs a finite centre and phase, and 0 to 30 dB")
        if not (band.width_ghz >= _NARROWEST_GHZ and float(band.width_ghz).is_integer()):
            raise self._refuse(f"{band} must be {_NARROWEST_GHZ} GHz or wider, in whole GHz")
        ghz = band_ghz(band.centre_thz, int(band.width_ghz))
        if ghz[0] not in self._grid_ghz or ghz[-1] not in self._grid_ghz:
            raise self._refuse(f"{band} must lie within {self._band_text()}")
        port = self._whole("the port", self._port if band.port is None else band.port, 1, self.ports)
        return ghz, band.attenuation_db, band.phase_rad, port

    def _listed(self, profile: FilterProfile) -> list[_Part]:
        # Files made for another unit often reach further, and some end with a row at the stop frequency.
        inside = (profile.ghz >= self._grid_ghz.start) & (profile.ghz < self._grid_ghz.stop)
        if (lost := profile.passes & ~inside & (profile.ghz != self._grid_ghz.stop)).any():
            raise self._refuse(f"the profile passes {profile.frequency_thz[lost][0]} THz, outside {self._band_text()}")
        ghz, port, passes = profile.ghz[inside], profile.port[inside], profile.passes[inside]
        starts = np.flatnonzero(np.diff(port, prepend=-1))
        kept = np.zeros(ghz.size, bool)
        for start, stop in zip(starts, [*starts[1:], ghz.size], strict=False):
            if passes[start:stop].any():
                self._whole("the port", port[start], 1, self.ports)
                if stop - start < _NARROWEST_GHZ:
                    raise self._refuse(f"the band at {ghz[start] / 1e3} THz is under {_NARROWEST_GHZ} GHz wide")
                kept[start:stop] = True
        columns = (ghz[:, None], np.minimum(profile.attenuation_db[inside], 60), profile.phase_rad[inside], port)
        return list(zip(*(column[kept].tolist() for column in columns), strict=True))
