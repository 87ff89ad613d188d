"""Sweep a heater's voltage, store each spectrum, reload them as xarray, and plot them."""

import numpy as np

from lightloop.app import Lab, sweep


def spectrum(bench, heater_v):
    bench.wire("spectrum")
    bench.light("broadband")
    bench.monitor(0)
    bench.heat([[0, heater_v, 0, 0], [0] * 4, [0] * 4])
    return bench.sweep(1546, 1558)


run = sweep(Lab("lab.yaml", sim=True), spectrum, heater_v=np.linspace(0, 7, 71))
run.dataset()["power_mw"].plot().figure.savefig("sweep.png")
