"""A read-only page on loopback, which shows the runs from their journals."""

import json
import threading
import time
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from ..drivers.errors import InputError
from ..lab import Lab, StoredRun
from ..lab.runs import Runs
from .listing import in_brief
from .live_plots import LivePlots
from .wording import duration, figures

_HOST = "127.0.0.1"
_FILES = {
    "/": ("watch.html", "text/html"),
    "/watch.js": ("watch.js", "text/javascript"),
    "/report.css": ("report.css", "text/css"),
}
_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'"
_MOST_LISTED, _MOST_FOLLOWED = 200, 8


class Watch:
    """Serves the page at `url` from a thread, until `close` or the end of a `with` block. Port 0 takes a free one."""

    def __init__(self, lab: Lab, port: int = 0) -> None:
        try:
            self._server = ThreadingHTTPServer((_HOST, port), partial(_Handler, _View(lab.runs)))
        except (OSError, OverflowError) as error:
            raise InputError(f"port {port} cannot be used ({error}); name another, or 0 for any") from None
        self.url = f"http://{_HOST}:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Watch at {self.url}>"


class _View:
    """What the page shows. It remembers enough not to read anything large twice."""

    def __init__(self, runs: Runs) -> None:
        self._runs, self._lock = runs, threading.Lock()
        self._finished: dict[str, dict[str, Any]] = {}
        self._plots: dict[str, LivePlots] = {}

    def state(self, chosen: str) -> dict[str, Any]:
        with self._lock:
            ids = self._runs.ids()[::-1]
            rows = [self._row(name) for name in ids[:_MOST_LISTED]]
            if not chosen and rows:
                chosen = next((row for row in rows if row["status"] == "running"), rows[0])["run"]
            state = {"runs": rows, "older": len(ids) - len(rows), "shown": None, "problem": ""}
            try:
                return state | {"shown": self._shown(self._runs.open(chosen))} if chosen else state
            except InputError as error:
                return state | {"problem": str(error)}

    def _row(self, name: str) -> dict[str, Any]:
        if name in self._finished:
            return self._finished[name]
        try:
            row = in_brief(StoredRun(self._runs.folder / f"{name}.sqlite"))
        except InputError:
            return {"run": name, "procedure": "", "status": "unreadable", "simulated": None, "bench_time": ""}
        row["bench_time"] = duration(row["bench_seconds"])
        if row["status"] == "finished":
            self._finished[name] = row
        return row

    def _shown(self, run: StoredRun) -> dict[str, Any]:
        self._plots[run.id] = plots = self._plots.pop(run.id, None) or LivePlots()
        if len(self._plots) > _MOST_FOLLOWED:
            del self._plots[next(iter(self._plots))]
        told = {key: run.facts[key] for key in ("status", "error", "started") if key in run.facts}
        shown = in_brief(run) | {"facts": figures(told | {"steps": run.step_count()} | run.summary)}
        return shown | {"progress": _progress(run), "plots": plots.of(run)}


def _progress(run: StoredRun) -> dict[str, Any] | None:
    if run.facts["status"] != "running" or not (noted := run.progress):
        return None
    text = f"{noted['stage']}: {noted['done']:,}" + (f" of {noted['total']:,}" if noted["total"] else " steps")
    if noted["ends_at"] and (left_s := noted["ends_at"] - time.time()) > 0:
        text += f", {duration(left_s)} left"
    return {"done": noted["done"], "total": noted["total"], "text": text}


class _Handler(BaseHTTPRequestHandler):
    timeout = 10

    def __init__(self, view: _View, *connection: Any) -> None:
        self._view = view
        with suppress(ConnectionError):  # a tab was closed
            super().__init__(*connection)

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        # Another site can point its own name at loopback, and its scripts could then read the runs.
        if self.headers.get("Host", "").partition(":")[0].lower() not in (_HOST, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN, f"This page is served only as {_HOST} or localhost")
        elif address.path == "/state":
            state = self._view.state(parse_qs(address.query).get("run", [""])[0])
            self._send(json.dumps(state).encode(), "application/json")
        elif address.path in _FILES:
            name, kind = _FILES[address.path]
            self._send(Path(__file__).with_name(name).read_bytes(), kind)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """A line each second would bury the terminal."""

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)
