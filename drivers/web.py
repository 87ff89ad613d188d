"""Instruments that speak JSON over HTTP."""

import json
from typing import Any

from .clock import Clock
from .errors import WrongModel
from .instrument import Instrument
from .links import HttpLink, NetworkHttp


class WebInstrument(Instrument):
    """`link` is `http://host[:port]`, or a link."""

    ADJUSTABLE = (*Instrument.ADJUSTABLE, "timeout_s")
    timeout_s = 20.0
    link_to = staticmethod(NetworkHttp)

    def __init__(self, link: str | HttpLink, name: str | None, clock: Clock | None) -> None:
        self.link: HttpLink = self.link_to(link) if isinstance(link, str) else link
        super().__init__(self.link.address, name, clock, shared=self.link.shared)

    def close(self) -> None:
        self.link.close()
        super().close()

    def _introduce(self, path: str, *keys: str) -> dict[str, Any]:
        """The unit's description, which anything else at its address lacks."""
        with self._talking(path):
            status, reply = self.link.request("GET", path, b"", 5.0)
        try:
            description = json.loads(reply)
            return {key: description[key] for key in keys}
        except (ValueError, LookupError, TypeError):
            found = f"something that answers {path} with HTTP status {status} and {reply[:60]!r}"
            raise self._fault(f"expected a {type(self).__name__}, found {found}", WrongModel) from None

    def _fetch(self, path: str, body: dict[str, Any] | None = None) -> bytes:
        with self._talking(path):
            method, data = ("GET", b"") if body is None else ("POST", json.dumps(body).encode())
            status, reply = self.link.request(method, path, data, self.timeout_s)
        if status != 200:
            raise self._fault(f"{path}: HTTP status {status}")
        return reply

    def _command(self, path: str, body: dict[str, Any] | None = None) -> None:
        """Success is status 200 and a result code of 0."""
        with self._talking(path):
            reply = dict(json.loads(self._fetch(path, body)))
            code = reply["rc"]
        if code != 0:
            reason = reply.get("msg") or reply.get("rctext") or "no reason given"
            raise self._fault(f"{path} was refused with code {code}: {reason}")
