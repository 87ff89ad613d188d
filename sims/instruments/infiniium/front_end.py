"""From the probes to the codes in memory: rate, bandwidth, noise, the ADC and interpolation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ....physics.units import Array
from ...noise import Noise
from ...ports import Probes

MAX_POINTS = 20_000_000  # the twin's own limit
TOP_RATE_HZ, TOP_BANDWIDTH_HZ = 20e9, 8e9
_HIGHEST, _LOWEST = 32640, -32704
_ADC_STEP = 64  # 10 bits in a 16-bit word
_RATES_HZ = np.sort([m * 10.0**e for e in range(1, 11) for m in (1, 2, 2.5, 4, 5) if m * 10**e <= TOP_RATE_HZ])
_INTERPOLATED_BELOW = 4096  # points, when the factor is left to the scope
_REARM_S = 5e-6

Settings = dict[str, Any]


@dataclass(frozen=True)
class Shots:
    """What some triggers saw. Each array has a row for each."""

    volts: dict[int, Array]
    start_s: Array
    triggered_s: Array


@dataclass(frozen=True)
class Record:
    """One channel of an acquisition. `settings` are those that it was taken with."""

    codes: Array  # (segments, points)
    start_s: Array
    step_s: float
    triggered_s: Array
    averages: int
    interpolated: bool
    channel: int
    settings: Settings

    @property
    def volts_per_code(self) -> float:
        return float(self.settings[f"range{self.channel}"] / 65536)

    @property
    def origin_v(self) -> float:
        return float(self.settings[f"offset{self.channel}"])


def segments(values: Settings) -> int:
    """0 in real time."""
    return int(values["segments"]) if values["mode"].startswith("SEG") else 0


def left_s(values: Settings) -> float:
    return float(values["position"] - {"LEFT": 0, "CENT": 0.5, "RIGH": 1}[values["anchor"]] * values["span"])


def rate_hz(values: Settings) -> float:
    paired = (values["shown1"] and values["shown2"]) or (values["shown3"] and values["shown4"])
    wanted = values["rate"]
    if wanted == "AUTO":
        wanted = (MAX_POINTS if values["points"] == "AUTO" else values["points"]) / values["span"]
    allowed = min(TOP_RATE_HZ / (2 if paired else 1), math.inf if wanted == "MAX" else wanted * (1 + 1e-9))
    return float(_RATES_HZ[max(np.searchsorted(_RATES_HZ, allowed, side="right") - 1, 0)])


def bandwidth_hz(values: Settings) -> float:
    paired = (values["shown1"] and values["shown2"]) or (values["shown3"] and values["shown4"])
    wanted = {"MAX": math.inf, "AUTO": 0.4 * rate_hz(values)}.get(values["bandwidth"]) or values["bandwidth"]
    return float(min(wanted, TOP_BANDWIDTH_HZ / (2 if paired else 1)))


def points(values: Settings) -> int:
    wanted = math.ceil(values["span"] * rate_hz(values) - 1e-6) + 1 if values["points"] == "AUTO" else values["points"]
    return int(min(max(wanted, 16), MAX_POINTS // max(segments(values), 1)))


def look(
    values: Settings, probes: Probes, noise: Noise, at_s: float, edge_s: float | None, rows: int, averages: int
) -> Shots:
    """The inputs around `rows` successive triggers, each the mean of `averages`. With no edge, at any moment."""
    rng, rate = noise.at("scope", at_s), rate_hz(values)
    start_s = left_s(values) - rng.random(rows) / rate  # the sample clock is not locked to the trigger
    time_s = start_s[:, None] + np.arange(points(values)) / rate
    time_s += rng.uniform(0, 1e-3, (rows, 1)) if edge_s is None else edge_s
    volts = {}
    for n in (n for n in range(1, 5) if values[f"shown{n}"]):
        if values[f"input{n}"] == "DC50":
            volts[n] = probes.volts(n, time_s, bandwidth_hz(values), averages, at_s)
        else:  # unterminated, and slow
            volts[n] = 2 * probes.volts(n, time_s, 0.5e9, averages, at_s)
            volts[n] -= volts[n].mean() * (values[f"input{n}"] != "DC")
    apart_s = probes.period_s() * math.ceil((time_s.shape[1] / rate + _REARM_S) / probes.period_s())
    return Shots(volts, start_s, at_s + apart_s * np.arange(rows))


def convert(values: Settings, probes: Probes, noise: Noise, shots: Shots, averages: int) -> dict[int, Record]:
    rng, records = noise.at("adc", shots.triggered_s[0]), {}
    noise_steps = probes.range_noise * 65536 / _ADC_STEP
    for channel, volts in shots.volts.items():
        codes = (volts - values[f"offset{channel}"]) * (65536 / values[f"range{channel}"])
        if averages == 1:
            codes = _ADC_STEP * np.rint(codes / _ADC_STEP + rng.normal(0, noise_steps, codes.shape))
        else:
            codes += rng.normal(0, _ADC_STEP * math.sqrt((1 / 12 + noise_steps**2) / averages), codes.shape)
        codes = np.clip(codes, _LOWEST, _HIGHEST)
        if (factor := _interpolation(values, codes)) > 1:
            codes = np.clip(scipy.signal.resample_poly(codes, factor, 1, axis=1, padtype="mean"), _LOWEST, _HIGHEST)
        step_s, since_first_s = 1 / (rate_hz(values) * factor), shots.triggered_s - shots.triggered_s[0]
        codes = np.rint(codes).astype(np.int16)
        records[channel] = Record(
            codes, shots.start_s, step_s, since_first_s, averages, factor > 1, channel, dict(values)
        )
    return records


def _interpolation(values: Settings, codes: Array) -> int:
    if str(values["interpolate"]).startswith("INT"):
        return min(int(values["interpolate"][3:]), MAX_POINTS // codes.size)
    return 16 if values["interpolate"] and codes.shape[1] < _INTERPOLATED_BELOW and 16 * codes.size <= MAX_POINTS else 1
