"""A procedure of your own: sweep one heater, with every reading stored and a safe end."""

from functools import partial

import numpy as np

from lightloop.lab import Lab, Result


def channel_powers_mw(bench, volts):
    setting = np.zeros(bench.config.shape)
    setting[0, 1] = volts
    bench.wire("spectrum")
    bench.light("lasers")
    bench.monitor(0)
    bench.heat(setting)
    return bench.sweep(1548, 1556).band_power_mw(np.array(bench.config.channels_nm), 0.2)


lab, volts = Lab("lab.yaml", sim=True), np.linspace(0, 7, 71)
with lab.radar() as bench, lab.record(bench, "heater sweep", seed=0) as run:
    powers = [run.step("lines", partial(channel_powers_mw, bench, value), volts=value) for value in volts]
    run.finish(Result({}, {"volts": (("volts",), volts), "power_mw": (("volts", "channel"), np.array(powers))}))

print(lab.runs.open("last").dataset()["power_mw"].idxmax("volts").values)
