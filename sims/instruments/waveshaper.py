"""Twin of a Coherent WaveShaper 4000A."""

import io
import json
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic_core import from_json

from ...physics.units import Array
from ..ports import Profile, Surroundings, WebTwin

_START_GHZ, _STOP_GHZ = 191_100, 196_460
_PORTS = 4
_BLOCK_LINES = 256
_BLOCKED_DB = 50.0
_REPLY_SHARE = 0.1  # it answers early in the upload, long before the light has settled
_REASONS = {
    -29: "invalid port",
    -30: "frequency out of range",
    -31: "invalid attenuation",
    -32: "cannot parse the profile",
    -33: "the step is not 1 GHz",
    -34: "a band is under 10 GHz",
}


class _Refused(Exception):
    """Its one argument is the result code."""


class WaveShaperTwin(WebTwin):
    """`shape(time_s, profile)` tells the bench what leaves `port`, and from when."""

    def __init__(self, surroundings: Surroundings, port: int, shape: Callable[[float, Profile], None]) -> None:
        self._around, self._port, self._shape = surroundings, port, shape
        self._rows = np.zeros((_STOP_GHZ - _START_GHZ, 3))  # attenuation, phase, port

    def respond(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        clock, latencies = self._around.clock, self._around.latencies
        clock.sleep(latencies.message_s)
        path = path.partition("?")[0]
        reply: dict[str, object] = {"sno": self._around.serial, "msg": "OK"}
        if (method, path) == ("GET", "/waveshaper/devinfo"):
            reply |= {"model": "4000A", "ver": "1.3.1", "partno": "", "ip": "127.0.0.1", "portcount": _PORTS}
            reply |= {"startfreq": _START_GHZ / 1e3, "stopfreq": _STOP_GHZ / 1e3}
        elif (method, path) == ("GET", "/waveshaper/getprofile"):
            rows = enumerate(np.where(self._rows[:, 2:] > 0, self._rows, [60, 0, 0]).tolist(), _START_GHZ)
            return 200, "".join(f"{f / 1e3:.3f}\t{a:.3f}\t{p:.6f}\t{n:.0f}\n" for f, (a, p, n) in rows).encode()
        elif (method, path) == ("POST", "/waveshaper/loadprofile"):
            try:
                self._load(body)
            except _Refused as refusal:
                reply |= {"rc": refusal.args[0], "msg": _REASONS[refusal.args[0]]}
            else:
                self._shape(clock.now() + latencies.waveshaper_upload_s, self._profile())
                clock.sleep(_REPLY_SHARE * latencies.waveshaper_upload_s)
                reply["rc"] = 0
        else:
            return 404, b""
        return 200, json.dumps(reply).encode()

    def power_cycle(self) -> None:
        self._rows[:] = 0
        self._shape(self._around.clock.now(), self._profile())

    def state(self) -> dict[str, Any]:
        (routed,) = np.nonzero(self._rows[:, 2])
        return {"routed": routed, "rows": self._rows[routed]}

    def restore(self, state: dict[str, Any]) -> None:
        self._rows[:] = 0
        self._rows[state["routed"]] = state["rows"]
        self._shape(self._around.clock.now() - 1, self._profile())

    def _load(self, body: bytes) -> None:
        try:
            request = from_json(body)  # twice as fast as json on so many tabs
            if request["type"] != "wsp":
                self._rows = _predefined(request)
                return
            table = _parse(request["wsp"].encode())
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise _Refused(-32) from None
        first = _check(table)
        kept = table[: len(self._rows) - first, 1:]  # a row at the stop frequency is accepted and unused
        self._rows[first : first + len(kept)] = kept

    def _profile(self) -> Profile:
        attenuation, phase, port = self._rows.T
        passed = (port == self._port) & (attenuation <= 40)
        amplitude = np.full(port.size, 10 ** (-_BLOCKED_DB / 20))
        amplitude[passed] = 10 ** (-attenuation[passed] / 20)
        return Profile(_START_GHZ, amplitude, phase.copy())


def _parse(wsp: bytes) -> Array:
    """In blocks of lines, since most are the same from one profile to the next."""
    cuts = np.flatnonzero(np.frombuffer(wsp, np.uint8) == ord("\n"))[_BLOCK_LINES::_BLOCK_LINES] + 1
    blocks = (wsp[start:stop].decode() for start, stop in pairwise([0, *cuts.tolist(), len(wsp)]))
    return np.concatenate([_parse_block(block) for block in blocks if block.strip()])


@lru_cache(128)
def _parse_block(text: str) -> Array:
    return np.loadtxt(io.StringIO(text), ndmin=2, comments=None)


def _predefined(request: dict[str, Any]) -> Array:
    kind, rows = request["type"], np.zeros((_STOP_GHZ - _START_GHZ, 3))
    if kind == "blockall":
        return rows
    if kind not in ("transmit", "bandpass", "bandstop", "gaussian"):
        raise _Refused(-32)
    if request["port"] not in range(1, _PORTS + 1):
        raise _Refused(-29)
    rows[:, 2] = request["port"]
    if kind == "transmit":
        return rows
    centre_ghz, width_ghz = round(float(request["center"]) * 1e3), round(float(request["bandwidth"]) * 1e3)
    attenuation = float(request["attn"])
    for wrong, code in (
        (not _START_GHZ <= centre_ghz <= _STOP_GHZ, -30),
        (not attenuation >= 0, -31),
        (width_ghz < 10, -34),
    ):
        if wrong:
            raise _Refused(code)
    offset = (np.arange(_START_GHZ, _STOP_GHZ) - centre_ghz) / (width_ghz / 2)
    inside = (offset >= -1) & (offset < 1)
    if kind == "gaussian":  # 3 dB down at half the bandwidth
        rows[:, 0] = attenuation + 3 * offset**2
        inside = rows[:, 0] <= 60
    elif kind == "bandpass":
        rows[:, 0] = attenuation
    rows[inside if kind == "bandstop" else ~inside] = 0
    return rows


def _check(table: Array) -> int:
    """The index of the table's first row in the unit's band."""
    if table.shape[1] != 4 or not np.isfinite(table).all():
        raise _Refused(-32)
    ghz, attenuation, port = table[:, 0] * 1e3, table[:, 1], table[:, 3]
    if ghz[0] < _START_GHZ - 0.01 or ghz[-1] > _STOP_GHZ + 0.01:
        raise _Refused(-30)
    if np.abs(ghz - round(ghz[0]) - np.arange(ghz.size)).max() > 0.01:
        raise _Refused(-33)
    if attenuation.min() < 0:
        raise _Refused(-31)
    starts = np.flatnonzero(np.diff(port, prepend=np.nan))
    if not np.isin(port[starts], range(_PORTS + 1)).all():
        raise _Refused(-29)
    if np.any((np.diff(starts, append=port.size) < 10) & (port[starts] > 0)):
        raise _Refused(-34)
    return int(round(ghz[0]) - _START_GHZ)
