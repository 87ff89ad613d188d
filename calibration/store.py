"""Stored calibrations. None is ever overwritten, and each applies only to the bench it was made on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..lab.codec import dumps, loads, write_whole
from .curves import RingCurves
from .errors import CalibrationError
from .ring_model import RingModel
from .weight_map import WeightMap

FORMAT_VERSION = 2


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
        path, facts = self._folder / f"rings-{calibration.run}.json", dict(vars(calibration))
        method = "model" if isinstance(data := facts.pop("map"), RingModel) else "curves"
        write_whole(
            path, dumps({"version": FORMAT_VERSION, **facts, "method": method, "bench": fingerprint, "data": data})
        )
        return path

    def latest(self, fingerprint: dict[str, Any], made_by: str | None = None) -> Calibration:
        """The newest calibration of this bench, or the one of that run."""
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
                    data = stored["data"]
                    made = RingModel.from_data(data) if stored["method"] == "model" else RingCurves(**data)
                    return Calibration(
                        stored["run"], made, *map(stored.get, ("accuracy_bits", "measured_s", "corrected_s"))
                    )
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
