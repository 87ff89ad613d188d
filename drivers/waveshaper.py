"""Coherent WaveShaper A-series programmable filters."""

import math
from collections.abc import Sequence

from .clock import Clock
from .data import Passband
from .instrument import Identity
from .links import HttpLink
from .web import WebInstrument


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
        self._port, self._settle_s = port, settle_s
        self._loaded: tuple[Passband, ...] | None = None
        self._settled_at = -math.inf
        with self._opening():
            with self._talking("/waveshaper/devinfo"):
                info = self._json("/waveshaper/devinfo")
                identity = Identity("Coherent", info["model"], info["sno"], info["ver"])
                # Whole GHz: a grid counted in floating point can lose a row.
                self._grid_ghz = range(round(info["startfreq"] * 1e3), round(info["stopfreq"] * 1e3))
                ports = int(info["portcount"])
            self._identify(identity, "1000", "2000", "4000", "16000")
            if not 1 <= port <= ports:
                raise self._refuse(f"port {port} is not one of its ports, 1 to {ports}")
        self._blocked = [f"{ghz / 1e3:.3f}\t60\t0\t0\n" for ghz in self._grid_ghz]

    def load(self, bands: Sequence[Passband]) -> None:
        """Pass these bands and block the rest. Returns before the light has settled."""
        if tuple(bands) == self._loaded:
            return
        text = self._profile(bands)
        self._loaded = None
        self._json("/waveshaper/loadprofile", {"type": "wsp", "wsp": text})
        self._loaded = tuple(bands)
        self._settled_at = self.clock.now() + self._settle_s

    def wait_settled(self) -> None:
        self.clock.sleep(max(0.0, self._settled_at - self.clock.now()))

    def _profile(self, bands: Sequence[Passband]) -> str:
        """Always the full band: what the unit does with unlisted frequencies is not documented."""
        rows = self._blocked.copy()
        for band in bands:
            if not (math.isfinite(band.centre_thz + band.phase_rad) and 0 <= band.attenuation_db <= 30):
                raise self._refuse(f"{band} needs a finite centre and phase, and 0 to 30 dB")
            first = round(band.centre_thz * 1e3) - band.width_ghz // 2
            last = first + band.width_ghz - 1
            if band.width_ghz < 10 or first not in self._grid_ghz or last not in self._grid_ghz:
                low, high = self._grid_ghz[0] / 1e3, self._grid_ghz[-1] / 1e3
                raise self._refuse(f"{band} must be 10 GHz or wider, within {low} to {high} THz")
            values = f"\t{band.attenuation_db:.2f}\t{band.phase_rad % math.tau:.4f}\t{self._port}\n"
            for ghz in range(first, last + 1):
                row = ghz - self._grid_ghz.start
                if rows[row] is not self._blocked[row]:
                    raise self._refuse(f"two bands overlap at {ghz / 1e3} THz")
                rows[row] = f"{ghz / 1e3:.3f}{values}"
        return "".join(rows)
