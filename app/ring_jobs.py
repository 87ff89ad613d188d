"""The commands that calibrate the rings and put weights on them, as functions."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..calibration import Calibration, Calibrations, WeightMap
from ..calibration.weight_map import check_weights
from ..drivers.errors import InputError
from ..lab import Lab, Result, StoredRun
from ..physics.units import Array
from ..procedures.ring_model import measure_model
from ..procedures.rings import measure_curves
from ..procedures.trim import THROUGH
from ..procedures.weights import apply_weights, check_random_weights
from .arguments import require, require_choice
from .calibrated import calibrated_run, now_s
from .truths import add_true_scores, truths


def calibrate_rings(lab: Lab, *, method: str = "model", seed: int = 0) -> StoredRun:
    """Measure and store the map from weights to voltages."""
    require_choice("the method", method, "model", "curves")
    rings: WeightMap
    with lab.radar() as bench, lab.record(bench, "calibrate rings", seed, method=method) as run:
        rings, result = measure_model(run, bench) if method == "model" else measure_curves(run, bench)
        made = Calibration(run.id, rings, result.summary.get("accuracy_bits"), now_s(bench), now_s(bench))
        result.summary["calibration"] = Calibrations(lab.data_dir).save(bench.fingerprint(), made).name
        run.finish(result)
    return StoredRun(run.path)


def calibrate_drift(lab: Lab, *, through: str = "osa", seed: int = 0) -> StoredRun:
    """Measure how far the rings have drifted, and store the model again with that corrected."""
    require_choice("through", through, *THROUGH)
    with calibrated_run(lab, "calibrate drift", seed, needs_model=True, through=through) as job:
        middling = np.full(job.model.shape, 0.5)
        trimmed = job.trim(lambda model: model.to_volts(middling), through, None)
        made = replace(job.calibration, run=job.run.id, map=trimmed.model, corrected_s=now_s(job.bench))
        name = job.store.save(job.bench.fingerprint(), made).name
        job.finish(Result(trimmed.summary() | {"calibration": name}))
    return StoredRun(job.run.path)


def set_weights(
    lab: Lab,
    weights: Any,
    *,
    parked: Any = None,
    layer: int | None = None,
    hold: bool = False,
    trim: bool = False,
    through: str = "osa",
    seed: int = 0,
) -> StoredRun:
    """Apply weights from 0 to 1, as (banks, channels), at the carriers or at a layer's sideband.

    Rings marked in `parked` go off every channel. The heaters stay on afterwards only with `hold`.
    """
    config = lab.radar_config
    weights = np.asarray(weights, float)
    parked = np.zeros(weights.shape, bool) if parked is None else np.asarray(parked, bool)
    check_weights(weights, parked, config.shape)
    if layer is not None:
        require("the layer", layer, 0, len(config.layers) - 1)
    require_choice("through", through, *THROUGH)
    if through != "osa" and not trim:
        raise InputError(f"nothing is read through the {through} without a trim; add --trim")
    sideband_ghz = 0.0 if layer is None else config.layers[layer].sideband_ghz
    inputs = {"weights": weights, "parked": parked, "layer": layer, "hold": hold}
    inputs |= {"trim": True, "through": through} if trim else {}

    def aim(rings: WeightMap) -> Array:
        return rings.to_volts(weights, parked, sideband_ghz)

    with calibrated_run(lab, "weights set", seed, needs_model=trim, **inputs) as job:
        run, bench = job.run, job.bench
        if twin := bench.twin:
            run.truth = lambda name, time_s: twin.true_weights([time_s], sideband_ghz)[0] if name == "weights" else None
        trimmed = job.trim(aim, through, layer) if trim else None
        result = apply_weights(run, bench, trimmed.model if trimmed else job.rings, weights, parked, sideband_ghz)
        result.summary |= {"held": hold} | (trimmed.summary() if trimmed else {})
        if true := truths(run, "weights"):
            result.summary["true_transmission"] = true[0].round(5).tolist()
        job.finish(result)
        if hold:
            bench.hold()
    return StoredRun(run.path)


def verify_weights(lab: Lab, *, vectors: int = 200, trim: bool = False, seed: int = 0) -> StoredRun:
    """Score random weights on the OSA and, on twins, against the hidden truth. With `trim`, each is trimmed first."""
    require("vectors", vectors, 1, 2000)
    inputs = {"vectors": vectors} | ({"trim": True} if trim else {})
    with calibrated_run(lab, "weights verify", seed, needs_model=trim, **inputs) as job:
        run = job.run
        if twin := job.bench.twin:
            run.truth = lambda name, read: twin.true_weights([read["handed_over_s"]])[0] if name == "lines" else None
        result = check_random_weights(run, job.bench, job.rings, vectors, trim)
        if twin:
            add_true_scores(result, truths(run, "lines"), twin, job.rings)
        job.finish(result)
    return StoredRun(run.path)
