"""Seeded faults, kills and full disks over every procedure. docs/results.md has the method and the outcome.

The twins' noise is off, so each stored value can be compared with that of an unbroken run.
"""

import argparse
import multiprocessing
import os
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import yaml

from lightloop.app import jobs
from lightloop.drivers import BenchChanged, Drifted, LightloopError
from lightloop.lab import Lab
from lightloop.lab.bench import Bench
from lightloop.lab.config import STARTER
from lightloop.lab.station import Station
from lightloop.procedures.conv_stack import ConvLayer, ConvStack

_RNG = np.random.default_rng(0)
_STACK = ConvStack([ConvLayer(_RNG.normal(size=(2, 2, 3)), stride=2), ConvLayer(_RNG.normal(size=(2, 2, 3)))])
JOBS = {
    "calibrate": jobs.calibrate_rings,
    "curves": partial(jobs.calibrate_rings, method="curves"),
    "drift": jobs.calibrate_drift,
    "delays": jobs.calibrate_delays,
    "modulators": jobs.calibrate_modulators,
    "set": partial(jobs.set_weights, weights=_RNG.random((3, 4))),
    "trim": partial(jobs.verify_weights, vectors=8, trim=True),
    "verify": partial(jobs.verify_weights, vectors=30),
    "acquire": partial(jobs.acquire, model=_STACK, inputs=_RNG.random((6, 2, 40)), pack=2),
    "radar": partial(jobs.run_radar, scenes=2, echoes=200, epochs=1, transfer_epochs=1),
    "train": partial(jobs.train, method="paper", iterations=2, test_rows=60),
    "train model": partial(jobs.train, method="model", test_rows=60),
}
SHARES = {
    "calibrate": 4,
    "curves": 1,
    "drift": 1,
    "delays": 1,
    "modulators": 1,
    "set": 1,
    "trim": 2,
    "verify": 2,
    "acquire": 6,
    "radar": 1,
    "train": 3,
    "train model": 1,
}
FAILURES = (
    "wrong values stored",
    "readings lost",
    "outputs left live",
    "not finished",
    "other results",
    "needless refusals",
)
FAILURES += ("stopped by a passing fault", "cause not named")
_TOLERANCE = 0.01  # of a reading's largest value; a heater that is one DAC step off changes it by 0.3 %
_LINKED = {
    False: ["radar_awg", "scope", "evs", "radar_osa", "delay_1", "delay_2"],
    True: ["frequency_awg", "filter_0", "filter_1", "frequency_osa"],
}


def open_lab(folder, faults=()):
    config = yaml.safe_load(STARTER.read_text(encoding="utf-8"))
    (folder / "lab.yaml").write_text(yaml.safe_dump(config | {"simulation": {"noise": False, "faults": list(faults)}}))
    return Lab(folder / "lab.yaml")


def prepare(home, names=tuple(JOBS)):
    """A calibrated lab, and an unbroken run of each job from there, with its computer time."""
    (home / "start").mkdir()
    jobs.calibrate_rings(open_lab(home / "start"))
    shutil.rmtree(home / "start" / "lightloop-data" / "runs")
    seconds = {}
    for name in names:
        began = time.perf_counter()
        JOBS[name](open_lab(shutil.copytree(home / "start", home / name)))
        seconds[name] = time.perf_counter() - began
    return seconds


def draw_faults(rng, frequency, bench_s):
    """One to four passing faults and, half the time, a lasting one."""

    def on_a_link(kinds, **duration):
        return {"kind": str(rng.choice(kinds)), "instrument": str(rng.choice(_LINKED[frequency])), **duration}

    def brief():
        replies, seconds = {"count": int(rng.integers(1, 4))}, {"for_s": float(rng.uniform(0.5, 15))}
        options = [on_a_link(["late", "lost", "truncated", "garbled"], **replies)] * 5
        options += [on_a_link(["disconnect", "power_cycle"], **seconds)] * 3 + [{"kind": "dark_laser", **seconds}]
        return [
            *options,
            {"kind": "lost_lock"} | seconds if frequency else {"kind": "stuck", "instrument": "delay_1"} | seconds,
        ]

    def lasting():
        options = [on_a_link(["lost", "truncated", "garbled", "disconnect"], for_s=1e9), {"kind": "dark_laser"}]
        if frequency:
            return [*options, {"kind": "lost_lock"}]
        ring = {"bank": int(rng.integers(3)), "ring": int(rng.integers(4))}
        dark = {"kind": "dark_laser", "channel": int(rng.integers(1, 3))}
        return [*options, dark, {"kind": "open_heater", **ring}, {"kind": "stuck", "instrument": "delay_2"}]

    menus = [brief() for _ in range(rng.integers(1, 5))] + [lasting()] * int(rng.integers(2))
    return [menu[rng.integers(len(menu))] | {"at_s": float(rng.uniform(0, bench_s))} for menu in menus]


def gives_new_phases(fault):
    return fault["kind"] == "lost_lock" or (fault["kind"], fault.get("instrument")) == ("power_cycle", "frequency_awg")


def is_lasting(fault):
    return gives_new_phases(fault) or fault.get("for_s", 0 if "count" in fault else np.inf) > 1e6


def cause(fault):
    """What the error must mention."""
    return (
        fault.get("instrument")
        or {"dark_laser": "laser|source", "open_heater": "heater", "lost_lock": "lock"}[fault["kind"]]
    )


@contextmanager
def watching(seen):
    """Count the readings that are taken, and look at the twins' outputs as each bench is closed."""
    after_step, close = Bench.after_step, Station.close

    def counted(bench):
        seen[0] += 1
        after_step(bench)

    def looked_at(station):
        twins = station._twins.bench.twins
        awg = twins.get("radar_awg") or twins["frequency_awg"]
        on = {n for n in range(1, 5) if awg.values[f"on{n}"]} - ({1} if "frequency_awg" in twins else set())
        seen[1] = bool(on or ("evs" in twins and any(twins["evs"].state()["codes"])))
        close(station)

    with patch.object(Bench, "after_step", counted), patch.object(Station, "close", looked_at):
        yield


def leaves(value):
    """Its arrays one by one, so that each is compared on its own scale."""
    if value is None:
        return []
    if isinstance(value, dict):
        return leaves([item for key, item in value.items() if key != "handed_over_s"])
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list) else [np.ravel(value) * 1.0]


def numbers(value):
    return np.concatenate([[], *leaves(value)])


def wrong_values(run, unbroken, first=None):
    steps = list(islice(zip(run.steps(), unbroken.steps(), strict=False), first))
    while steps and steps[-1][0].name == "check":  # the result's figures cover these, and a fault may begin among them
        steps.pop()

    def same(ours, theirs):
        pairs = zip(leaves(ours), leaves(theirs), strict=False)
        return all(a.shape == b.shape and np.abs(a - b).max() <= _TOLERANCE * np.abs(b).max() for a, b in pairs)

    return sum(a.name != b.name or not same(a.value, b.value) for a, b in steps if a.name != "weights")  # a time


def other_result(run, unbroken):
    keys = [
        key
        for key in unbroken.summary
        if key not in ("run", "calibration", "method", "modes", "targets", "findings", "true_transmission")
        and "seconds" not in key
    ]
    pairs = [(numbers(run.summary[key]).astype(float), numbers(unbroken.summary[key]).astype(float)) for key in keys]
    return not all(np.allclose(a, b, rtol=_TOLERANCE, atol=_TOLERANCE) for a, b in pairs)


def start_or_resume(lab, name, **options):
    return jobs.resume(lab, **options) if lab.runs.ids() else JOBS[name](lab)


def stored_steps(lab):
    return lab.runs.open().step_count() if lab.runs.ids() else 0


def with_faults(home, names, seed):
    rng, tally = np.random.default_rng([1, seed]), Counter({"fault schedules": 1})
    name = choose(rng, names)
    unbroken = Lab(home / name / "lab.yaml").runs.open()
    faults = draw_faults(rng, name.startswith("train"), unbroken.summary["bench_seconds"])
    relocks = any(map(gives_new_phases, faults))  # then what follows cannot equal the unbroken run
    with tempfile.TemporaryDirectory(dir=home) as folder:
        lab, seen = open_lab(shutil.copytree(home / "start", Path(folder) / "lab"), faults), [0, False]
        error = ""
        try:
            with watching(seen):
                JOBS[name](lab)
        except LightloopError as stop:
            error = str(stop)
            stopped = bool(lab.runs.ids()) and lab.runs.open().facts["status"] != "finished"
            causes = [cause(fault) for fault in faults if is_lasting(fault) or not stopped]
            tally["stopped"] += 1
            tally["stopped by a passing fault"] += not causes
            tally["cause not named"] += bool(causes) and not re.search("|".join(causes), error)
        unreachable = "may still be live" in error or (bool(error) and not lab.runs.ids())
        tally["unreachable at the stop, and said so"] += seen[1] and unreachable
        tally["outputs left live"] += seen[1] and not unreachable
        if lab.runs.ids():
            run = lab.runs.open()
            tally["retries"] += sum(event.kind == "retry" for event in run.events())
            tally["readings withdrawn by a check"] += len(run.withdrawn())
            tally["readings lost"] += seen[0] - run.step_count() - len(run.withdrawn())
        lab = open_lab(lab.path.parent)  # repaired
        kept = finish(lab, name, tally)
        judge(lab, unbroken, tally, kept if relocks else None)
    return tally, f"faults {seed}, {name}: {faults}\n  {error}"


def finish(lab, name, tally):
    """Resume to the end. Gives how many of the earlier steps the result rests on."""
    seen, kept = [0, False], stored_steps(lab)
    try:
        with watching(seen):
            try:
                try:
                    start_or_resume(lab, name)
                except BenchChanged:  # a check that was under way at the stop has found an earlier fault
                    tally["resumes stopped by a check"] += 1
                    kept = stored_steps(lab)
                    start_or_resume(lab, name)
            except Drifted:
                tally["resumes refused for drift"] += 1
                kept = stored_steps(lab)
                start_or_resume(lab, name, accept_drift=True)
    except LightloopError as error:
        tally["not finished"] += 1
        print(error, file=sys.stderr)
    tally["outputs left live"] += seen[1]
    return kept


def judge(lab, unbroken, tally, first=None):
    if not tally["not finished"]:
        tally["wrong values stored"] += wrong_values(lab.runs.open(), unbroken, first)
        tally["other results"] += first is None and other_result(lab.runs.open(), unbroken)
        tally["needless refusals"] += (
            first is None and tally["resumes refused for drift"] + tally["resumes stopped by a check"]
        )


def child(folder, name, seen, ready, most_bytes):
    lab = Lab(folder / "lab.yaml")
    if most_bytes:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    ready.set()
    try:
        with watching(seen):
            start_or_resume(lab, name)
    except (LightloopError, OSError):
        sys.exit(3)


def with_kills(home, seconds, full_disk, seed):
    """One SIGKILL at any moment of a run or of its resume, or else a disk that fills up."""
    rng, tally = np.random.default_rng([2 + full_disk, seed]), Counter()
    name = choose(rng, seconds)
    unbroken = Lab(home / name / "lab.yaml").runs.open()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["lightloop.app.jobs", "lightloop.procedures.radar_robust"])
    with tempfile.TemporaryDirectory(dir=home) as folder:
        lab = Lab(shutil.copytree(home / "start", Path(folder) / "lab") / "lab.yaml")
        for _ in range(1 if full_disk else 2):
            before, seen, ready = stored_steps(lab), context.RawArray("i", 2), context.Event()
            most_bytes = int(10 ** rng.uniform(4, 6)) if full_disk else 0
            process = context.Process(target=child, args=(lab.path.parent, name, seen, ready, most_bytes))
            process.start()
            ready.wait()
            process.join(None if full_disk else rng.uniform(0, 0.7 * seconds[name]))
            process.kill()
            process.join()
            tally["SIGKILLs"] += process.exitcode == -9
            tally["full disks"] += process.exitcode == 3 and full_disk
            tally["not finished"] += process.exitcode not in (0, -9, 3 * full_disk)
            tally["outputs left live"] += seen[1]
            tally["readings lost"] += max(before + seen[0] - stored_steps(lab) - 1, 0)  # one may be in flight
            if lab.runs.ids():
                tally["not finished"] += lab.runs.open().facts["status"] == "running"
        finish(lab, name, tally)
        judge(lab, unbroken, tally)
    return tally, f"{'full disk' if full_disk else 'kills'} {seed}, {name}"


def choose(rng, names):
    shares = np.array([SHARES[name] for name in names])
    return str(rng.choice(list(names), p=shares / shares.sum()))


def add_up(outcomes, until=None):
    total = Counter()
    for tally, story in outcomes:
        if failed := {key: tally[key] for key in FAILURES if tally[key]}:
            print(story, failed, file=sys.stderr, flush=True)
        total.update(tally)
        if until and total[until[0]] >= until[1]:
            break
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option, count in (("--faults", 1000), ("--kills", 100), ("--disks", 20), ("--first-seed", 20_000)):
        parser.add_argument(option, type=int, default=count)
    given = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        seconds = prepare(home)
        for trial, key, count in (
            (partial(with_faults, home, tuple(JOBS)), "fault schedules", given.faults),
            (partial(with_kills, home, seconds, False), "SIGKILLs", given.kills),
            (partial(with_kills, home, seconds, True), "full disks", given.disks),
        ):
            if count:
                with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
                    total = add_up(pool.map(trial, range(given.first_seed, given.first_seed + 3 * count)), (key, count))
                    pool.shutdown(cancel_futures=True)
                print({key: number for key, number in total.items() if number or key in FAILURES}, flush=True)


if __name__ == "__main__":
    main()
