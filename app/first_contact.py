"""Tries on each instrument what the procedures will ask of it, with no output turned on."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import drivers
from ..drivers import InstrumentError, LightloopError, Passband, Waveform
from ..drivers.awg import KeysightAwg
from ..lab.bench import check_resolution
from ..lab.config import BenchConfig, OpticalConfig
from ..lab.config_benches import FrequencyConfig, RadarConfig
from ..lab.config_instruments import InstrumentConfig, OwnConfig
from ..lab.frequency_bench import span_nm, tones
from ..lab.own_code import has_safe_state
from ..procedures.monitor import survey_span_nm
from .remedies import remedy

_WINDOW_S = (0.0, 100e-9)


def exercise(bench: BenchConfig, item: InstrumentConfig, instrument: drivers.Instrument) -> dict[str, Any]:
    checks: list[str] = []
    try:
        for done in (_own if isinstance(item, OwnConfig) else _TRIALS[item.driver])(bench, instrument):
            checks.append(done)
    except LightloopError as error:
        return {"ok": False, "checks": checks, "error": str(error), "remedy": remedy(item, error, connected=True)}
    return {"ok": True, "checks": checks}


def _awg(bench: OpticalConfig, awg: KeysightAwg) -> Iterator[str]:
    yield f"has options {', '.join(awg.options())}"
    if isinstance(bench, FrequencyConfig):
        waveforms = tones(bench, awg.sample_rate_hz)
    else:
        silence = Waveform(np.zeros(awg.fit_length(1)), bench.pulse.amplitude_vpp)
        waveforms = {item.awg_channel: silence for item in bench.inputs}
    if reason := awg.rehearse(waveforms, sync=isinstance(bench, RadarConfig)):
        yield f"upload not tried, since {reason}"
    else:
        yield f"took its mode, {awg.sample_rate_hz / 1e9:g} GSa/s, an upload and a start, with its outputs off"


def _scope(bench: RadarConfig, scope: drivers.Infiniium) -> Iterator[str]:
    settings: dict[str, Any] = dict(bench.capture, window_s=_WINDOW_S)
    scope.configure(**settings)
    yield "took the range, trigger and averaging"
    for averages in sorted({1, bench.capture.averages}):  # the trigger comes from the AWG, which is off
        settings |= {"trigger": None, "averages": averages}
        scope.configure(**settings)
        trace = scope.capture()
    yield f"captured at {1e-9 / trace.step_s:g} GSa/s; the input is at {1e3 * trace.volts.mean():.1f} mV"


def _evs(bench: RadarConfig, evs: drivers.Evs) -> Iterator[str]:
    highest = max(output for bank in bench.banks for output in bank.evs_outputs)
    if highest >= evs.outputs:
        raise InstrumentError(f"{evs.name} has outputs 0 to {evs.outputs - 1}, and radar.banks uses {highest}")
    yield f"has {evs.outputs} outputs" + "; its watchdog has zeroed them since they were last driven" * evs.tripped()
    if (volts := evs.volts()).any():
        yield f"setting not tried, since it holds up to {volts.max():.2f} V; `lightloop safe` zeroes that"
    else:
        evs.set_volts(volts)
        evs.volts()
        yield "took its limit, a lease and 0 V on every output"


def _osa(bench: OpticalConfig, osa: drivers.AQ6370 | drivers.WaveAnalyzer) -> Iterator[str]:
    start_nm, stop_nm = span_nm(bench) if isinstance(bench, FrequencyConfig) else survey_span_nm(bench)
    spectrum = osa.sweep(start_nm, stop_nm)
    peak_dbm = 10 * np.log10(max(spectrum.power_mw.max(), 1e-21))
    yield f"swept {start_nm:.1f} to {stop_nm:.1f} nm at {spectrum.resolution_nm:.2g} nm; peak {peak_dbm:.0f} dBm"
    check_resolution(bench, osa)


def _filter(bench: FrequencyConfig, shaper: drivers.WaveShaper) -> Iterator[str]:
    width_ghz = next(layer.passband_ghz for layer in bench.layers if layer.filter == shaper.name)
    shaper.check([Passband(thz, width_ghz, phase_rad=1.0) for thz in bench.inputs_thz])
    yield f"covers the modes, with {shaper.frequency_thz[0]} to {shaper.frequency_thz[-1]} THz"
    if shaper.profile().passes.any():
        yield "gave its profile; upload not tried, since it is passing light"
    else:
        shaper.load([], wait=False)
        yield "gave its profile, and took one that blocks all light"


def _motor(bench: RadarConfig, line: drivers.MDL002) -> Iterator[str]:
    yield f"is at {line.check_motor():g} ps, and took a move to there"


def _knob(bench: RadarConfig, line: drivers.ManualDelay) -> Iterator[str]:
    yield "runs will ask the operator to set it, and then measure the delay"


def _own(bench: BenchConfig, instrument: Any) -> Iterator[str]:
    yield "gave its identity" + ", and has no safe state" * (not has_safe_state(type(instrument)))
    try:
        if isinstance(bench, OpticalConfig) and instrument.name == bench.osa:
            yield from _osa(bench, instrument)
        yield from instrument.self_test()
    except LightloopError:
        raise
    except Exception as error:
        raise InstrumentError(f"{instrument.name}: its driver raised {type(error).__name__}: {error}") from error


_TRIALS: dict[str, Callable[[Any, Any], Iterator[str]]] = {
    "m8195a": _awg,
    "m8194a": _awg,
    "infiniium": _scope,
    "evs": _evs,
    "aq6370": _osa,
    "waveanalyzer": _osa,
    "waveshaper": _filter,
    "mdl002": _motor,
    "manual_delay": _knob,
}
