"""Twins of the Coherent WaveAnalyzers: the 1500S, and the newer models with their other data API."""

import json
import re
import threading
from urllib.parse import parse_qs

import numpy as np

from ...physics.units import Array, thz_to_nm
from ..ports import Light, Surroundings, WebTwin

_BAND_MHZ = (191_150_000, 196_350_000)
_SCAN = re.compile(r"/wanl/scan/(\d{1,10})/(-1|\d{1,10})(?:/(\w+))?")
_RESOLUTIONS_MHZ = {"1500S": 150, "1500B": 180, "WA400A": 500, "WA200A": 1750}  # only the first is confirmed
_HEADER_BYTES = 1000


class WaveAnalyzerTwin(WebTwin):
    """The 1500S sweeps all the time, and the others when they are asked to measure."""

    _measured: tuple[int, float]
    _period_s: float

    def __init__(self, surroundings: Surroundings, light: Light, model: str = "1500S", version: str = "1.02") -> None:
        self._around, self._light, self._model, self._version = surroundings, light, model, version
        self._free_running, self._resolution_mhz = model == "1500S", _RESOLUTIONS_MHZ[model]
        tags = ("Normal", "HighSens", "Normal20MHz", "HighSens20MHz")
        self._tags = (
            tags if self._free_running else ("Normal",) if model == "WA200A" else ("LowRes", "HighRes", "Normal")
        )
        self._lock = threading.Lock()
        self._scan(*_BAND_MHZ, self._tags[0], full=True)

    def respond(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        self._around.clock.sleep(self._around.latencies.message_s)
        if method != "GET":
            return 405, b""
        path, _, query = path.partition("?")
        with self._lock:
            reply = self._describe(path) or (
                self._old_data(path) if self._free_running else self._new_data(path, query)
            )
        if reply is None:
            return 404, b""
        return 200, reply if isinstance(reply, bytes) else json.dumps(reply).encode()

    def power_cycle(self) -> None:
        with self._lock:
            self._scan(*_BAND_MHZ, self._tags[0], full=True)

    def _describe(self, path: str) -> object:
        serial = self._around.serial
        if path == "/wanl/info":
            return {"model": self._model, "sno": serial, "version": self._version, "vendo": "Finisar"}
        if path == "/waveanalyzer/info" and not self._free_running:
            return {"model": self._model, "sno": serial, "firmware_version": self._version, "pno": "0", "result": "OK"}
        if path in ("/wanl/scan/info", "/wanl/scan/status"):
            low, high = int(self._mhz[0]), int(self._mhz[-1])
            scan = {"scanid": self._latest()[0], "center": (low + high) // 2, "span": high - low}
            return scan | {"startfreq": low, "stopfreq": high, "port": self._port}
        if match := _SCAN.fullmatch(path):
            centre, span, tag = int(match[1]), int(match[2]), match[3] or self._tags[0]
            low, high = _BAND_MHZ if span == -1 else (centre - span // 2, centre + span // 2)
            fits = _BAND_MHZ[0] <= low <= high - 1000 and high <= _BAND_MHZ[1]
            if not fits or tag not in self._tags or (self._model == "WA200A" and span != -1):
                return {"rc": -1}
            self._scan(low, high, tag, full=span == -1)
            return {"rc": 0}
        return None

    def _old_data(self, path: str) -> object:
        linear = path == "/wanl/lineardata/bin" and self._version >= "1.02"
        if not linear and path not in ("/wanl/data/bin", "/wanl/data/json"):
            return None
        scan_id, powers = self._last_sweep()
        if not linear:  # in thousandths of a dBm
            powers = np.rint(1e4 * np.log10(np.maximum(np.abs(powers), 1e-12)))
        if path.endswith("json"):
            return {"id": scan_id, "data": np.column_stack([self._mhz[: len(powers)], powers]).astype(int).tolist()}
        return self._binary({"id": scan_id}, powers.astype("<f4" if linear else "<i4"), fields=5)

    def _new_data(self, path: str, query: str) -> object:
        options = {key: values[-1] for key, values in parse_qs(query).items()}
        kind = options.get("scantype")
        if path != "/waveanalyzer/data.bin" or options.get("scale") != "linear" or kind not in ("measure", "query"):
            return None
        if kind == "measure":
            self._measured = (self._measured[0] + 1, self._around.clock.now())
            self._around.clock.sleep(self._period_s)
        scan_id, powers = self._last_sweep()
        polarised = self._model != "WA200A"
        details = {"scanid": scan_id, "rbw": self._resolution_mhz, "port": self._port, "polarization": polarised}
        details |= {"noisePower": 0.0, "scantype": kind}
        header = {"type": "spectrum", "data": {"timestamp": f"{self._measured[1]:.3f}", "details": details}}
        return self._binary(header, powers[:, : 3 if polarised else 1].astype("<f4"), fields=4 if polarised else 2)

    def _scan(self, low_mhz: int, high_mhz: int, tag: str, full: bool) -> None:
        coarse = 100 if full and not tag.endswith(("20MHz", "HighRes")) else 20
        self._mhz = np.arange(low_mhz, high_mhz + 1, max(coarse, self._resolution_mhz // 8))
        self._nm = thz_to_nm(self._mhz[::-1] * 1e-6)
        self._port = tag.removesuffix("20MHz")
        self._began_s, self._measured = self._around.clock.now(), (0, 0.0)
        self._kept: tuple[int, Array] = (0, np.empty((0, 3)))
        # 10 sweeps a second up to 200 GHz, falling to 4 over the whole band.
        self._period_s = self._around.latencies.waveanalyzer_sweep_s * (1 + 0.3e-6 * max(high_mhz - low_mhz - 2e5, 0))

    def _latest(self) -> tuple[int, float]:
        """The id of the last finished sweep, and when it began. Ids count from the scan request; 0 means none yet."""
        if not self._free_running:
            return self._measured
        scan_id = int((self._around.clock.now() - self._began_s) / self._period_s)
        return scan_id, self._began_s + (scan_id - 1) * self._period_s

    def _last_sweep(self) -> tuple[int, Array]:
        """Its id, and the total, X and Y power of each point."""
        scan_id, began_s = self._latest()
        if scan_id != self._kept[0]:
            resolution_nm = self._nm[self._nm.size // 2] * self._resolution_mhz / self._mhz[self._mhz.size // 2]
            total_mw = self._light.spectrum_mw(began_s, self._nm, resolution_nm)[::-1]
            self._kept = (scan_id, np.stack([total_mw, total_mw / 2, total_mw / 2]).T)
        return self._kept

    def _binary(self, header: object, powers: Array, fields: int) -> bytes:
        records = np.zeros((len(powers), fields), "<i4")
        records[:, 0], records[:, 1 : 1 + powers.shape[1]] = self._mhz[: len(powers)], powers.view("<i4")
        return json.dumps(header).encode().ljust(_HEADER_BYTES, b"\0") + records.tobytes()
