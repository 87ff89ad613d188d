"""Instruments that speak JSON over HTTP."""

import json
from typing import Any

from .clock import Clock
from .instrument import Instrument
from .links import HttpLink, NetworkHttp


class WebInstrument(Instrument):
    def __init__(self, link: str | HttpLink, name: str | None, clock: Clock | None) -> None:
        self.link = NetworkHttp(link) if isinstance(link, str) else link
        super().__init__(self.link.address, name, clock)

    def close(self) -> None:
        self.link.close()

    def _fetch(self, path: str, body: dict[str, Any] | None = None) -> bytes:
        with self._talking(path):
            if body is None:
                status, reply = self.link.request("GET", path)
            else:
                status, reply = self.link.request("POST", path, json.dumps(body).encode())
        if status != 200:
            raise self._fault(f"{path}: HTTP status {status}")
        return reply

    def _json(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        with self._talking(path):
            reply = dict(json.loads(self._fetch(path, body)))
        if reply.get("rc", 0) != 0:
            reason = reply.get("msg") or reply.get("rctext") or "no reason given"
            raise self._fault(f"{path} was refused with code {reply['rc']}: {reason}")
        return reply
