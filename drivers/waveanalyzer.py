"""Coherent WaveAnalyzer high-resolution optical spectrum analysers: 1500S, 1500B, 400A and 200A."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..physics.units import Array, from_db, nm_to_thz, thz_to_nm
from .clock import Clock, wait_until
from .data import Spectrum
from .errors import BadReading
from .instrument import Identity, exclusive
from .links import HttpLink
from .web import WebInstrument

_HEADER_BYTES = 1000
_1500S_RESOLUTION_MHZ = 150
_TIMEOUT_S = 10.0
_MOST_DBM = {"Normal": 23.0, "HighSens": 3.0}


@dataclass(frozen=True)
class _Scan:
    id: int
    mhz: Array
    power_mw: Array
    resolution_mhz: float


class WaveAnalyzer(WebInstrument):
    """`port` is the 1500S's input: `Normal`, or `HighSens`, which takes at most +3 dBm."""

    def __init__(
        self, link: str | HttpLink, *, port: str = "Normal", name: str | None = None, clock: Clock | None = None
    ) -> None:
        super().__init__(link, name, clock)
        self._scan_mhz: tuple[int, int] | None = None
        self._last_id = 0
        with self._opening():
            self._tag = self._choose("the port", port, {"Normal": "Normal", "HighSens": "HighSens"})
            info = self._introduce("/wanl/info", "vendo", "model", "sno", "version")
            self._identify(Identity(*map(str, info.values())), "1500S", "1500B", "WA400A", "WA200A")
            self._free_running = self.identity.model.upper().startswith("1500S")
            self._resolution_mhz = _1500S_RESOLUTION_MHZ if self._free_running else 0.0
            if not self._free_running:
                if self._tag != "Normal":
                    raise self._refuse(f"only the 1500S has the port {self._tag}, and this is a {self.identity.model}")
                self._tag = "HighRes"

    @property
    def resolution_nm(self) -> float:
        """At 1550 nm. The newer models tell it only with a sweep."""
        with self.lock:
            if not self._resolution_mhz:
                self.sweep(1549, 1551)
            return _width_nm(self._resolution_mhz, 1550)

    @exclusive
    def sweep(self, start_nm: float, stop_nm: float, *, averages: int = 1) -> Spectrum:
        """The mean, in mW, of distinct sweeps that were all begun after this call."""
        least, most = (1526.9, 1568.3) if self._free_running else (1500, 1650)  # the others' bands vary
        if not least <= start_nm < stop_nm <= most:
            raise self._refuse(f"a sweep must ascend within {least} to {most} nm, not {start_nm:g} to {stop_nm:g}")
        self._whole("averages", averages, 1, 10_000)
        low, high = nm_to_thz(stop_nm) * 1e6, nm_to_thz(start_nm) * 1e6
        wanted = (round((low + high) / 2), round(high - low))
        fixed = self.identity.model.upper().startswith("WA200A")  # it scans only its whole band
        if self._scan_mhz != wanted and not fixed:
            self._scan_mhz, self._last_id = None, 0  # the count may start again
            self._command(f"/wanl/scan/{wanted[0]}/{wanted[1]}/{self._tag}")
        self._scan_mhz = None  # after any fault, ask for the range again
        if self._free_running:  # the first new id belongs to a sweep that was already under way
            self._last_id = self._next_id(self._scan_id())

        first = self._fresh_scan(low, high, fixed)
        total_mw = first.power_mw.astype(float)
        for _ in range(averages - 1):
            scan = self._fresh_scan(low, high, fixed)
            total_mw += np.interp(first.mhz, scan.mhz, scan.power_mw)
        self._scan_mhz, self._resolution_mhz = wanted, first.resolution_mhz
        resolution_nm = _width_nm(first.resolution_mhz, (start_nm + stop_nm) / 2)
        return Spectrum(thz_to_nm(first.mhz[::-1] * 1e-6), total_mw[::-1] / averages, resolution_nm)

    def restore(self) -> None:
        self._scan_mhz = None

    def _fresh_scan(self, low: float, high: float, crop: bool) -> _Scan:
        for _ in range(3):  # the maker's client also fetches again when the id is 0
            if (scan := self._read_next() if self._free_running else self._measure()).id > 0:
                break
        if scan.id <= 0 or scan.id == self._last_id or scan.mhz.size < 2:  # ids are not in order, only distinct
            raise self._fault(f"it sent scan {scan.id} with {scan.mhz.size} points, which is not a fresh one")
        self._last_id = scan.id
        if not (np.all(scan.mhz[1:] > scan.mhz[:-1]) and np.all(np.abs(scan.power_mw) < 1e6)):
            raise self._fault("its sweep is damaged")
        step_mhz = (float(scan.mhz[-1]) - float(scan.mhz[0])) / (scan.mhz.size - 1)
        most_dbm = _MOST_DBM.get(self._tag, _MOST_DBM["Normal"])
        if scan.power_mw.sum(dtype=float) * step_mhz / scan.resolution_mhz > from_db(most_dbm):
            raise self._fault(f"it is saturated, over {most_dbm:g} dBm in all; attenuate the light", BadReading)
        slack = max(1000, 2 * int(scan.mhz[1] - scan.mhz[0]))
        if crop and (inside := (scan.mhz > low - slack) & (scan.mhz < high + slack)).any():
            scan = _Scan(scan.id, scan.mhz[inside], scan.power_mw[inside], scan.resolution_mhz)
        if max(abs(scan.mhz[0] - low), abs(scan.mhz[-1] - high)) > slack:
            covered = f"{thz_to_nm(scan.mhz[-1] * 1e-6):.2f} to {thz_to_nm(scan.mhz[0] * 1e-6):.2f} nm"
            raise self._fault(f"its sweep covers {covered}: its band ends there, or another program is using it")
        return scan

    def _read_next(self) -> _Scan:
        """The 1500S sweeps all the time, and a request for data gives the last finished sweep."""
        self._next_id(self._last_id)
        version = re.match(r"\D*(\d+)\.(\d+)", self.identity.version)
        linear = not version or (int(version[1]), int(version[2])) >= (1, 2)  # it came with firmware 1.02
        path = f"/wanl/{'linear' * linear}data/bin"
        with self._talking(path):
            body = self._fetch(path)
            records = _records(body, "<f4" if linear else "<i4", 5)
            power_mw = records["power"] if linear else from_db(np.minimum(records["power"] / 1000, 100))
            return _Scan(int(_header(body)["id"]), records["mhz"], power_mw, _1500S_RESOLUTION_MHZ)

    def _measure(self) -> _Scan:
        path = "/waveanalyzer/data.bin?scale=linear&scantype=measure"
        with self._talking(path):
            body = self._fetch(path)
            details = _header(body)["data"]["details"]
            records = _records(body, "<f4", 4 if details.get("polarization") else 2)
            if not float(details["rbw"]) > 0:
                raise ValueError(f"a resolution of {details['rbw']}")
            return _Scan(int(details["scanid"]), records["mhz"], records["power"], float(details["rbw"]))

    def _scan_id(self) -> int:
        with self._talking("/wanl/scan/info"):
            return int(json.loads(self._fetch("/wanl/scan/info"))["scanid"])

    def _next_id(self, previous: int) -> int:
        latest = previous

        def changed() -> bool:
            nonlocal latest
            latest = self._scan_id()
            return latest > 0 and latest != previous  # -1 and 0 mean no sweep yet

        if not wait_until(self.clock, changed, _TIMEOUT_S, 0.02):
            raise self._fault(f"no new sweep within {_TIMEOUT_S:g} s")
        return latest


def _header(body: bytes) -> Any:
    return json.loads(body[: body.rindex(b"}", 0, _HEADER_BYTES) + 1])


def _records(body: bytes, power_type: str, fields: int) -> Array:
    record = np.dtype({"names": ["mhz", "power"], "formats": ["<i4", power_type], "itemsize": 4 * fields})
    return np.frombuffer(body, record, offset=_HEADER_BYTES)


def _width_nm(width_mhz: float, at_nm: float) -> float:
    return at_nm * width_mhz / (nm_to_thz(at_nm) * 1e6)
