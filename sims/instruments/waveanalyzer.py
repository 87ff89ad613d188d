"""Twin of a Coherent WaveAnalyzer 1500S, which sweeps all the time."""

import json
import re

import numpy as np

from ...physics.units import thz_to_nm
from ..ports import Light, Surroundings, WebTwin

_BAND_MHZ = (191_150_000, 196_350_000)
_RESOLUTION_MHZ = 150
_SCAN = re.compile(r"/wanl/scan/(\d{1,10})/(-1|\d{1,10})(?:/(Normal|HighSens)(20MHz)?)?")
_RECORD = np.dtype([("mhz", "<i4"), ("total", "<f4"), ("x", "<f4"), ("y", "<f4"), ("flag", "<i4")])


class WaveAnalyzerTwin(WebTwin):
    def __init__(self, surroundings: Surroundings, light: Light) -> None:
        self._around, self._light = surroundings, light
        self._scan(*_BAND_MHZ, 100, "Normal")

    def request(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        self._around.clock.sleep(self._around.latencies.message_s)
        path = path.partition("?")[0]
        reply: dict[str, object]
        if method != "GET":
            return 405, b""
        if path == "/wanl/lineardata/bin":
            return 200, self._last_sweep()
        if path == "/wanl/info":
            reply = {"model": "1500S", "sno": self._around.serial, "version": "1.02", "vendo": "Finisar"}
        elif path in ("/wanl/scan/info", "/wanl/scan/status"):
            low, high = int(self._mhz[0]), int(self._mhz[-1])
            reply = {"scanid": self._scan_id(), "center": (low + high) // 2, "span": high - low}
            reply |= {"startfreq": low, "stopfreq": high, "port": self._port}
        elif match := _SCAN.fullmatch(path):
            centre, span = int(match[1]), int(match[2])
            low, high = _BAND_MHZ if span == -1 else (centre - span // 2, centre + span // 2)
            if accepted := _BAND_MHZ[0] <= low <= high - 1000 and high <= _BAND_MHZ[1]:
                self._scan(low, high, 100 if span == -1 and not match[4] else 20, match[3] or "Normal")
            reply = {"rc": 0 if accepted else -1}
        else:
            return 404, b""
        return 200, json.dumps(reply).encode()

    def _scan(self, low_mhz: int, high_mhz: int, step_mhz: int, port: str) -> None:
        self._mhz = np.arange(low_mhz, high_mhz + 1, step_mhz)
        self._nm = thz_to_nm(self._mhz[::-1] * 1e-6)
        self._port = port
        self._began_s = self._around.clock.now()
        # 10 sweeps a second up to 200 GHz, falling to 4 over the whole band.
        self._period_s = self._around.latencies.waveanalyzer_sweep_s * (1 + 0.3e-6 * max(high_mhz - low_mhz - 2e5, 0))

    def _scan_id(self) -> int:
        """Finished sweeps since the last scan request; 0 means none yet."""
        return int((self._around.clock.now() - self._began_s) / self._period_s)

    def _last_sweep(self) -> bytes:
        scan_id = self._scan_id()
        header = json.dumps({"id": scan_id}).encode().ljust(1000, b"\0")
        if not scan_id:
            return header
        resolution_nm = self._nm[self._nm.size // 2] * _RESOLUTION_MHZ / self._mhz[self._mhz.size // 2]
        began_s = self._began_s + (scan_id - 1) * self._period_s
        records = np.zeros(self._mhz.size, _RECORD)
        records["mhz"] = self._mhz
        records["total"] = self._light.spectrum_mw(began_s, self._nm, resolution_nm)[::-1]
        records["x"] = records["y"] = records["total"] / 2
        return header + records.tobytes()
