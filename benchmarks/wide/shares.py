"""Whose time it is, from samples of the stack."""

import re
import signal
import time
from collections import Counter
from contextlib import contextmanager
from functools import cache

# The first of these that is anywhere on the stack has the time. The rest is our software's.
OWNERS = {
    "imports": r"importlib\._bootstrap",
    "twins": r"/sims/|/lab/(kept_twins|control)\.py|/app/truths\.py",
    "fits": r"/calibration/(\w+_fit|heaters|ascription|soundings|spectrum_\w+)\.py|/sklearn/"
    r"|/procedures/(circuit_design|radar_(echoes|network|robust|recipe))\.py",
}


@cache
def _owner(file):
    return next((index for index, pattern in enumerate(OWNERS.values()) if re.search(pattern, file)), len(OWNERS))


@contextmanager
def sampled():
    """Gives the seconds of each owner. A sample counts the time since the last, since NumPy holds signals back."""
    seconds, names, last = Counter(), [*OWNERS, "software"], time.perf_counter()

    def sample(number, frame):
        nonlocal last
        owner = len(OWNERS)
        while frame:
            owner, frame = min(owner, _owner(frame.f_code.co_filename)), frame.f_back
        seconds[names[owner]] -= last - (last := time.perf_counter())

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    try:
        yield seconds
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        sample(0, None)
