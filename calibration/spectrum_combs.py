"""Which resonances are orders of the same ring."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..physics.units import Array

_MOST_RINGS = 16
_GAP = 4.0  # the cost of an order that should be there and is not


@dataclass(frozen=True)
class Combs:
    rings: list[list[int]]  # the resonances of each, ascending
    cost: float  # how many numbers this reading needs, plus its gaps
    shared: frozenset[int] = frozenset()  # resonances in which two rings meet


def find_combs(wavelength_nm: Array, width_nm: Array, splitting_nm: Array, seen_nm: tuple[float, float]) -> Combs:
    """The simplest way to deal ascending resonances into rings. Every order within `seen_nm` should be among them."""
    widths, splittings = (width_nm / wavelength_nm).tolist(), (splitting_nm / wavelength_nm).tolist()
    lines = _Lines(np.log(wavelength_nm).tolist(), widths, splittings, *np.log(seen_nm))
    count = wavelength_nm.size
    readings = [Combs([[index] for index in range(count)], count - 0.1 * (count != 2)), _with_own_fsrs(lines)]
    best = min([*_with_one_fsr(lines), *readings], key=lambda reading: reading.cost)
    return Combs(sorted(best.rings), best.cost, best.shared)


def comb_fsr_nm(wavelength_nm: Array) -> float | None:
    """The median spacing of one ring's orders, some of which may be missing."""
    if wavelength_nm.size < 2:
        return None
    steps = np.diff(np.log(wavelength_nm))
    orders = np.maximum(np.round(steps / np.percentile(steps, 25, method="lower")), 1)
    return float(np.median(np.diff(wavelength_nm) / orders))


@dataclass(frozen=True)
class _Lines:
    """On a logarithmic axis, so that combs that are even in wavelength and in frequency are both nearly even."""

    places: list[float]
    widths: list[float]
    splittings: list[float]  # a doublet may be two rings that cross, each to one side of its middle
    low: float
    high: float

    def slack(self, index: int, step: float) -> float:
        blur = 0.25 * self.widths[index] + self.splittings[index]
        return abs(step) * (0.003 + 1.3 * abs(step)) + min(blur, 0.05 * abs(step))

    def at(self, place: float, slack: float) -> int | None:
        after = bisect(self.places, place)
        beside = range(max(after - 1, 0), min(after + 1, len(self.places)))
        nearest = min(beside, key=lambda index: abs(self.places[index] - place))
        return nearest if abs(self.places[nearest] - place) < slack + self.splittings[nearest] / 2 else None

    def in_sight(self, place: float, index: int, slack: float) -> bool:
        margin = slack + 2 * self.widths[index]
        return self.low + margin < place < self.high - margin


def _with_one_fsr(lines: _Lines) -> Iterator[Combs]:
    """Rings of one size: the whole pattern repeats, so that two orders are enough."""
    places, count = lines.places, len(lines.places)
    for start, rings, loose in product({0, 1, count // 4}, range(1, _MOST_RINGS + 1), (1, 3)):
        if start + rings >= count:
            continue
        step = places[start + rings] - places[start]
        combs: dict[int, list[int]] = {}  # by their last member
        cost = 1 + 0.25 * (loose - 1)
        for index, place in enumerate(places):
            slack = loose * lines.slack(index, step)
            for orders in (1, 2):
                before = lines.at(place - orders * step, orders * slack)
                if before in combs:
                    miss = abs(place - places[before] - orders * step) / slack
                    combs[index] = combs.pop(before)
                    combs[index].append(index)
                    cost += _GAP * (orders - 1) + miss**2 / count
                    step += ((place - places[before]) / orders - step) / rings
                    break
            else:
                combs[index] = [index]
                cost += 1 + _GAP * lines.in_sight(place - step, index, slack)
            if cost > count:
                break
        else:
            cost += _GAP * sum(lines.in_sight(places[last] + step, last, slack) for last in combs)
            yield Combs(list(combs.values()), cost)


def _with_own_fsrs(lines: _Lines) -> Combs:
    """Rings of different sizes: the fullest comb is taken out, again and again."""
    rings: list[list[int]] = []
    free, cost, shared = set(range(len(lines.places))), 0.0, set()

    def worth(chain: tuple[list[int], float]) -> float:
        return len(free.intersection(chain[0])) - 2 - chain[1]

    while len(free) > 2 and len(rings) < _MOST_RINGS:
        left = sorted(free)
        starts = {0, 1, len(left) // 4, len(left) // 3, (len(left) - 1) // 2, len(left) * 2 // 3}
        pairs = [(left[n], other) for n in starts for other in left[n + 1 : n + _MOST_RINGS + 1]]
        best = max((_chain(lines, free, *pair) for pair in pairs), key=worth)
        if worth(best) <= 0:
            break
        rings.append(sorted(free.intersection(best[0])))
        shared |= set(best[0]) - free
        free -= set(best[0])
        cost += 2 + best[1]
    # Beside a comb, a lone line is a sign of a wrong reading.
    return Combs(rings + [[index] for index in free], cost + 1.5 * len(free), frozenset(shared))


def _chain(lines: _Lines, free: set[int], first: int, second: int) -> tuple[list[int], float]:
    """The comb through two neighbouring orders, and the cost of its gaps and its unevenness."""
    members, cost, uneven = [first, second], 0.0, 0.0
    for last, other in ((second, first), (first, second)):
        step, orders = lines.places[last] - lines.places[other], 1
        while orders < 4:
            place, slack = lines.places[last] + orders * step, orders * lines.slack(last, step)
            found = lines.at(place, min(slack, abs(step) / 4))
            if found is not None:
                if found not in free:  # where two combs cross, the other may have taken this one's line
                    beside = (n for n in (found - 1, found + 1) if n in free and abs(lines.places[n] - place) < slack)
                    found = next(beside, found)
                uneven += ((lines.places[found] - place) / slack) ** 2
                step = (step + (lines.places[found] - lines.places[last]) / orders) / 2
                members.append(found)
                last, orders = found, 1
            else:
                hidden = lines.at(place, min(lines.widths[last], abs(step) / 4)) is not None
                cost += _GAP * (lines.in_sight(place, last, slack) and not hidden)
                orders += 1
        cost += _GAP * max(((lines.high - place) if step > 0 else (place - lines.low)) // abs(step), 0)
    return members, cost + uneven / len(members)
