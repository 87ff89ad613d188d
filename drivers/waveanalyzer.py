"""Coherent WaveAnalyzer 1500S high-resolution optical spectrum analyser."""

import json

import numpy as np

from ..physics.units import nm_to_thz, thz_to_nm
from .clock import Clock, wait_until
from .data import Spectrum
from .instrument import Identity
from .links import HttpLink
from .web import WebInstrument

_HEADER_BYTES = 1000
_RECORD = np.dtype([("mhz", "<i4"), ("mw", "<f4"), ("x_mw", "<f4"), ("y_mw", "<f4"), ("flag", "<i4")])
_RESOLUTION_MHZ = 150
_TIMEOUT_S = 10.0


class WaveAnalyzer(WebInstrument):
    """It sweeps all the time, so a reading is a matter of waiting for the right sweep."""

    def __init__(
        self, link: str | HttpLink, *, port: str = "Normal", name: str | None = None, clock: Clock | None = None
    ) -> None:
        super().__init__(link, name, clock)
        if port not in ("Normal", "HighSens"):
            raise self._refuse(f"the port must be Normal or HighSens, not {port}")
        self._port = port
        self._scan_mhz: tuple[int, int] | None = None
        with self._opening(), self._talking("/wanl/info"):
            info = self._json("/wanl/info")
            self._identify(Identity(info["vendo"], info["model"], info["sno"], info["version"]), "1500S")

    def sweep(self, start_nm: float, stop_nm: float) -> Spectrum:
        """A sweep begun after this call."""
        if not 1526.9 <= start_nm < stop_nm <= 1568.3:
            raise self._refuse(f"a sweep must ascend within 1526.9 to 1568.3 nm, not {start_nm:g} to {stop_nm:g}")
        low, high = nm_to_thz(stop_nm) * 1e6, nm_to_thz(start_nm) * 1e6
        centre, span = round((low + high) / 2), round(high - low)
        if self._scan_mhz != (centre, span):
            self._json(f"/wanl/scan/{centre}/{span}/{self._port}")
            self._scan_mhz = (centre, span)

        # The first new id belongs to a sweep that was already under way.
        stale = [self._scan_id()]
        stale.append(self._next_id(stale[0]))
        self._next_id(stale[1])
        with self._talking("/wanl/lineardata/bin"):
            body = self._fetch("/wanl/lineardata/bin")
            scan_id = json.loads(body[: body.rindex(b"}", 0, _HEADER_BYTES) + 1])["id"]
            records = np.frombuffer(body, _RECORD, offset=_HEADER_BYTES)[::-1]
        if scan_id <= 0 or scan_id == stale[1] or records.size < 2:
            raise self._fault(f"it sent scan {scan_id}, which is not a fresh one")
        if max(abs(records["mhz"][-1] - low), abs(records["mhz"][0] - high)) > 1000:
            self._scan_mhz = None
            raise self._fault("the sweep covers another range than the one requested; is another program using it?")
        middle_nm = (start_nm + stop_nm) / 2
        resolution_nm = middle_nm * _RESOLUTION_MHZ / (nm_to_thz(middle_nm) * 1e6)
        return Spectrum(thz_to_nm(records["mhz"] * 1e-6), records["mw"].astype(float), resolution_nm)

    def _scan_id(self) -> int:
        with self._talking("/wanl/scan/info"):
            return int(self._json("/wanl/scan/info")["scanid"])

    def _next_id(self, previous: int) -> int:
        latest = previous

        def changed() -> bool:
            nonlocal latest
            latest = self._scan_id()
            return latest > 0 and latest != previous  # -1 and 0 mean no sweep yet

        if not wait_until(self.clock, changed, _TIMEOUT_S, 0.02):
            raise self._fault(f"no new sweep within {_TIMEOUT_S:g} s")
        return latest
