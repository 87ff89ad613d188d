"""The second paper's stability log: one random setting, left in the filters and read now and then."""

from functools import partial
from typing import Any

import numpy as np

from ..calibration.circuit_fit import difference
from ..lab import FrequencyBench, Result, Run


def log_stability(run: Run, bench: FrequencyBench, hours: float, readings: int) -> Result:
    """No check guards it: a lost lock is one of the things that it is to show."""
    phases_rad = run.rng.uniform(0, 2 * np.pi, bench.shape)

    def read_at(due_s: float) -> dict[str, Any]:
        bench.clock.sleep(max(due_s - run.bench_s, 0))
        return {"powers_mw": bench.read_all(phases_rad), "bench_s": run.bench_s}

    run.stage("Logging", readings)
    times_s = np.linspace(0, 3600 * hours, readings).tolist()
    log = [run.step("reading", partial(read_at, due_s), phases_rad=phases_rad, due_s=due_s) for due_s in times_s]
    powers_mw = np.array([entry["powers_mw"] for entry in log])
    tenths = [part.mean(axis=0) for part in np.array_split(powers_mw, 10)]
    return Result(
        {
            "hours": hours,
            "readings": readings,
            "repeat_noise": difference(powers_mw[1:], powers_mw[:-1]) / 2**0.5,
            "change": difference(tenths[-1], tenths[0]),
            "largest_change": max(difference(tenth, tenths[0]) for tenth in tenths),
        },
        {
            "hour": (("hour",), np.array([entry["bench_s"] for entry in log]) / 3600),
            "mode_thz": (("mode_thz",), bench.outputs_thz.round(3)),
            "powers_mw": (("hour", "mode_thz"), powers_mw),
        },
    )
