"""Runs that rest on a ring calibration, and say which one, how good it was and how old it is."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ..calibration import Calibration, CalibrationError, Calibrations, RingModel, WeightMap
from ..lab import Lab, RadarBench, Result, Run
from ..procedures.chain import Chain, Known
from ..procedures.monitor import limits_of
from ..procedures.trim import Aim, Trimmed, trim_chip


def now_s(bench: RadarBench) -> float:
    """A time that means the same in the next command."""
    return bench.clock.now() if bench.twin else time.time()


def ring_calibration(lab: Lab, bench: RadarBench) -> Calibration:
    """The newest of this bench, or on a resume the run's own. A model keeps within the limits that hold now."""
    earlier = lab.to_resume.inputs.get("calibration") if lab.to_resume else None
    found = Calibrations(lab.data_dir).latest(bench.fingerprint(), earlier)
    return (
        replace(found, map=replace(found.map, limits=limits_of(bench))) if isinstance(found.map, RingModel) else found
    )


def part_fingerprint(bench: RadarBench, part: str) -> dict[str, Any]:
    """All that a calibration of the `delays` or the `modulators` depends on."""
    keys = {"banks"} if part == "delays" else {"inputs", "playback_vpp"}
    return bench.fingerprint() | bench.config.model_dump(mode="json", include=keys)


@dataclass(frozen=True)
class CalibratedRun:
    store: Calibrations
    run: Run
    bench: RadarBench
    calibration: Calibration
    began_s: float

    @property
    def rings(self) -> WeightMap:
        return self.calibration.map

    @property
    def model(self) -> RingModel:
        assert isinstance(self.rings, RingModel)
        return self.rings

    def chain(self) -> Chain:
        """It starts from the stored delays and predistortion. Those are a step, so that a resume has the same."""

        def look_up() -> Known:
            parts = ("delays", "modulators")
            path_ps, drives = (self.store.latest_part(part, part_fingerprint(self.bench, part)) for part in parts)
            return Known(path_ps, drives or {})

        return Chain(self.run, self.bench, self.rings, self.run.step("known", look_up))

    def trim(self, aim: Aim, through: str, layer: int | None) -> Trimmed:
        """The scope sees the rings at that layer's sideband, or with None at the carriers."""
        first = self.bench.config.layers[0]
        setting = first.model_copy(update={"sideband_ghz": 0}) if layer is None else self.bench.config.layers[layer]
        scope = (self.chain().known, setting) if through == "scope" else None
        return trim_chip(self.run, self.bench, self.model, aim, scope)

    def finish(self, result: Result) -> None:
        def age_s(then_s: float | None) -> float | None:  # twins that were started afresh have an earlier time
            return self.began_s - then_s if then_s is not None and then_s <= self.began_s else None

        result.summary |= {
            "calibration_bits": self.calibration.accuracy_bits,
            "calibration_age_seconds": age_s(self.calibration.measured_s),
            "drift_age_seconds": age_s(self.calibration.corrected_s),
        }
        self.run.finish(result)


@contextmanager
def calibrated_run(
    lab: Lab, procedure: str, seed: int, *, needs_model: bool = False, **inputs: Any
) -> Iterator[CalibratedRun]:
    with lab.radar() as bench:
        calibration = ring_calibration(lab, bench)
        if needs_model and not isinstance(calibration.map, RingModel):
            raise CalibrationError(
                f"the newest calibration, {calibration.run}, is by curves, which cannot be trimmed or corrected "
                "for drift; run `lightloop calibrate rings --method model`"
            )
        with lab.record(bench, procedure, seed, **inputs, calibration=calibration.run) as run:
            yield CalibratedRun(Calibrations(lab.data_dir), run, bench, calibration, now_s(bench))
