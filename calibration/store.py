"""Stored calibrations. None is ever overwritten, and each applies only to the bench it was made on."""

import glob
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..lab.codec import dumps, loads, write_whole
from .curves import RingCurves
from .errors import CalibrationError
from .ring_model import RingModel
from .weight_map import WeightMap

FORMAT_VERSION = 2
T = TypeVar("T")


@dataclass(frozen=True)
class Calibration:
    """Times are seconds since 1970, or on twins their own clock. Format version 1 has none."""

    run: str
    map: WeightMap
    accuracy_bits: float | None = None
    measured_s: float | None = None
    corrected_s: float | None = None  # when its drift was last measured


class Calibrations:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "calibrations"

    def save(self, fingerprint: dict[str, Any], calibration: Calibration) -> Path:
        facts = dict(vars(calibration))
        run, data = facts.pop("run"), facts.pop("map")
        return self.save_part(
            "rings", run, fingerprint, data, method="model" if isinstance(data, RingModel) else "curves", **facts
        )

    def save_part(self, part: str, run: str, fingerprint: dict[str, Any], data: object, **facts: Any) -> Path:
        path = self._folder / f"{part}-{run}.json"
        write_whole(path, dumps({"version": FORMAT_VERSION, "run": run, **facts, "bench": fingerprint, "data": data}))
        return path

    def has(self, part: str) -> bool:
        """For any bench."""
        return any(self._folder.glob(f"{part}-*.json"))

    def latest_part(self, part: str, fingerprint: dict[str, Any]) -> Any:
        """The data of this bench's newest calibration of that kind, or None."""
        return self._newest(f"{part}-*.json", fingerprint, lambda stored: stored["data"])[0]

    def latest(self, fingerprint: dict[str, Any], made_by: str | None = None) -> Calibration:
        """The newest ring calibration of this bench, or the one of that run."""

        def build(stored: dict[str, Any]) -> Calibration:
            data, facts = stored["data"], map(stored.get, ("accuracy_bits", "measured_s", "corrected_s"))
            rings = RingModel.from_data(data) if stored["method"] == "model" else RingCurves(**data)
            return Calibration(stored["run"], rings, *facts)

        found, difference = self._newest(f"rings-{glob.escape(made_by) if made_by else '*'}.json", fingerprint, build)
        if found:
            return found
        reason = f" ({'it' if made_by else 'the newest'} has {difference})" * bool(difference)
        if made_by:
            raise CalibrationError(
                f"the run cannot be resumed: its calibration, {made_by}, is gone or does not fit{reason}"
            )
        raise CalibrationError(f"this bench has no ring calibration{reason}; run `lightloop calibrate rings`")

    def _newest(
        self, pattern: str, fingerprint: dict[str, Any], build: Callable[[dict[str, Any]], T]
    ) -> tuple[T | None, str]:
        """Or None, and how the newest of the others differs."""
        difference = ""
        for path in sorted(self._folder.glob(pattern), reverse=True):
            try:
                stored = loads(path.read_text(encoding="utf-8"))
                if stored["version"] > FORMAT_VERSION:
                    raise CalibrationError(
                        f"{path} has format version {stored['version']}, which needs a newer lightloop"
                    )
                differing = [key for key, value in fingerprint.items() if stored["bench"][key] != value]
                if not differing:
                    return build(stored), ""
            except (ValueError, LookupError, TypeError) as error:
                raise CalibrationError(f"{path} is damaged ({error!r}); move it away, or calibrate again") from error
            key = differing[0]
            difference = difference or f"{key} = {stored['bench'][key]}, and this bench {fingerprint[key]}"
        return None, difference
