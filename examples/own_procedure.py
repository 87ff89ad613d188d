"""A procedure of your own: find the heater voltage at which a ring passes most of its channel, roughly and then finely.

Every reading is stored, and the heaters end at zero. If it is stopped, add `resume=True` to the call.
"""

from functools import partial

import numpy as np

from lightloop.app import Lab, report_run, run_procedure


def power_mw(bench, channel, heater_v):
    volts = np.zeros(bench.config.shape)
    volts[0, channel] = heater_v
    bench.wire("spectrum")
    bench.light("lasers")
    bench.monitor(0)
    bench.heat(volts)
    return bench.sweep(1548, 1556).band_power_mw(bench.config.channels_nm[channel], 0.2)


def find_peak(run, bench, channel):
    best_v = 3.5
    for label, reach_v in (("Roughly", 3.5), ("Finely", 0.1)):
        volts = np.linspace(max(best_v - reach_v, 0), best_v + reach_v, 71)
        run.stage(label, len(volts))
        powers = [run.step("power_mw", partial(power_mw, bench, channel, each), heater_v=each) for each in volts]
        best_v = volts[np.argmax(powers)]
    return {"best_v": best_v, "peak_mw": max(powers).item()}


run = run_procedure(Lab("lab.yaml", sim=True), find_peak, channel=3)
print(run.summary["best_v"], report_run(run))
