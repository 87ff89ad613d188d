"""Stored calibrations. None is ever overwritten, and each applies only to the bench it was made on."""

from pathlib import Path
from typing import Any

from ..lab.codec import dumps, loads, write_whole
from .curves import RingCurves
from .errors import CalibrationError

FORMAT_VERSION = 1


class Calibrations:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "calibrations"

    def save(self, run: str, fingerprint: dict[str, Any], curves: RingCurves) -> Path:
        path = self._folder / f"rings-{run}.json"
        stored = {"version": FORMAT_VERSION, "run": run, "method": "curves", "bench": fingerprint, "data": curves}
        write_whole(path, dumps(stored))
        return path

    def latest(self, fingerprint: dict[str, Any], made_by: str | None = None) -> tuple[str, RingCurves]:
        """The newest calibration of this bench, or the one of that run, and the run that made it."""
        reason = ""
        for path in sorted(self._folder.glob("rings-*.json"), reverse=True):
            if made_by not in (None, path.stem.removeprefix("rings-")):
                continue
            try:
                stored = loads(path.read_text(encoding="utf-8"))
                if stored["version"] > FORMAT_VERSION:
                    raise CalibrationError(
                        f"{path} has format version {stored['version']}, which needs a newer lightloop"
                    )
                differing = [key for key, value in fingerprint.items() if stored["bench"][key] != value]
                if not differing:
                    return stored["run"], RingCurves(**stored["data"])
            except (ValueError, LookupError, TypeError) as error:
                raise CalibrationError(f"{path} is damaged ({error!r}); move it away, or calibrate again") from error
            key = differing[0]
            which = "it" if made_by else "the newest"
            reason = reason or f" ({which} has {key} = {stored['bench'][key]}, and this bench {fingerprint[key]})"
        if made_by:
            raise CalibrationError(
                f"the run cannot be resumed: its calibration, {made_by}, is gone or does not fit{reason}"
            )
        raise CalibrationError(f"this bench has no ring calibration{reason}; run `lightloop calibrate rings`")
