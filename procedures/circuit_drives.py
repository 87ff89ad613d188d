"""Finds the drive at which each phase modulator gives its carrier and its first sidebands the same power."""

from functools import partial

import numpy as np
import scipy

from ..calibration import CalibrationError
from ..calibration.circuit_fit import difference
from ..drivers.errors import InputError
from ..lab import FrequencyBench, Result, Run
from ..lab.config_benches import FrequencyConfig
from ..physics.circuit import EQUAL_DRIVE
from ..physics.units import Array
from .guard import guarded

_LEAST_VPP, _MOST_VPP = 0.075, 0.8  # the M8194A's range. Silence would need an upload, which unlocks the laser
_DRIVES, _ORDERS, _WORST_MISFIT = 16, (0, 1, -1), 0.1


def sweep_vpp(config: FrequencyConfig) -> Array:
    if config.max_vpp < 2 * _LEAST_VPP:
        raise InputError(f"frequency.max_vpp must be at least {2 * _LEAST_VPP}, to leave room for a sweep of the drive")
    top_vpp = min(config.max_vpp, _MOST_VPP)
    return np.append(np.linspace(_LEAST_VPP, top_vpp, _DRIVES)[:-1].round(3), top_vpp)


def equalise(run: Run, bench: FrequencyBench) -> Result:
    """The curves' shapes give the drive, and not their crossing, which any gain between modes would move."""
    config = bench.config
    swept_vpp, channels = sweep_vpp(config), np.array([layer.awg_channel for layer in config.layers])
    shared = channels == channels[:, None]
    drives_vpp = np.where(shared[:, None], swept_vpp[:, None], _LEAST_VPP)  # (swept layer, drive, layer)

    def read(layer: int, order: int, vpp: Array) -> float:
        bench.adapt(drives_vpp=vpp.tolist())
        return bench.read_sideband(layer, order, lit=order == 0 and vpp.max() == _LEAST_VPP)

    with guarded(run):
        run.stage("Sweeping drives", channels.size * len(_ORDERS) * _DRIVES)
        steps = [
            run.step("sideband", partial(read, layer, order, vpp), layer=layer, order=order, drives_vpp=vpp)
            for layer, sweep in enumerate(drives_vpp)
            for order in _ORDERS
            for vpp in sweep
        ]
        powers_mw = np.reshape(steps, (channels.size, len(_ORDERS), _DRIVES))
        equal_vpp, fitted_mw = fit_drives(drives_vpp, powers_mw)
        for layer, (fitted, measured) in enumerate(zip(fitted_mw, powers_mw, strict=True)):
            # A dead modulator's flat curves are fitted well, by a drive that is out of all reach.
            if difference(fitted, measured) > _WORST_MISFIT or equal_vpp[layer] > 5 * _MOST_VPP:
                advice = "check its cable, its awg_channel and its amplifier"
                raise CalibrationError(f"the sidebands of layer {layer} do not follow its drive; {advice}")
    chosen_vpp = (shared @ equal_vpp / shared.sum(axis=1)).round(3)  # layers on one channel get their mean
    for layer, vpp in enumerate(chosen_vpp):
        if not _LEAST_VPP <= vpp <= swept_vpp[-1]:
            limits = f"max_vpp and the AWG allow {_LEAST_VPP} to {swept_vpp[-1]:g}"
            raise CalibrationError(f"layer {layer} needs about {vpp:g} Vpp to equalise its sidebands, and {limits}")
    reached = EQUAL_DRIVE * chosen_vpp / equal_vpp
    return Result(
        {
            "readings": powers_mw.size,
            "drives_vpp": chosen_vpp.tolist(),
            "equal_vpp": equal_vpp.round(4).tolist(),
            "sideband_over_carrier_db": (
                20 * np.log10(np.abs(scipy.special.jv(1, reached) / scipy.special.jv(0, reached)))
            )
            .round(2)
            .tolist(),
            "fit_misfit": difference(fitted_mw, powers_mw),
        },
        {
            "order": (("order",), np.array(_ORDERS)),
            "drive_vpp": (("drive_vpp",), swept_vpp),
            "powers_mw": (("layer", "order", "drive_vpp"), powers_mw),
            "fitted_mw": (("layer", "order", "drive_vpp"), fitted_mw),
        },
    )


def fit_drives(drives_vpp: Array, powers_mw: Array) -> tuple[Array, Array]:
    """Each layer's equalising drive, and the fitted powers. Every other modulator passes J_0² of the light."""
    layers, unit_mw = len(powers_mw), powers_mw.max()
    orders = np.eye(layers, dtype=int)[:, None, None, :] * np.array(_ORDERS)[:, None, None]
    measured = np.sqrt(np.abs(powers_mw) / unit_mw)

    def fitted(values: Array) -> Array:
        equal_vpp, gains, floor = np.split(np.exp(values), [layers, -1])
        shapes = (scipy.special.jv(orders, EQUAL_DRIVE * drives_vpp[:, None] / equal_vpp) ** 2).prod(axis=-1)
        return np.asarray(gains.reshape(layers, -1, 1) * shapes + floor)

    def errors(values: Array) -> Array:
        # Modes' gains are roughly equal, which settles the fit when the sweep ends before the curves bend.
        return np.append(np.sqrt(fitted(values)) - measured, 0.02 * values[layers:-1])

    starts = (np.log([*[vpp] * layers, *[1] * len(_ORDERS) * layers, 0.003]) for vpp in (0.12, 0.2, 0.4, 0.8))
    best = min(
        (scipy.optimize.least_squares(errors, start, bounds=(-25, 5)) for start in starts), key=lambda fit: fit.cost
    ).x
    return np.exp(best[:layers]), unit_mw * fitted(best)
