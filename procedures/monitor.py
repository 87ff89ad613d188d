"""Reading a bank's monitor tap on the OSA."""

from collections.abc import Callable

import numpy as np

from ..calibration import CalibrationError
from ..calibration.resonances import find_resonances
from ..calibration.ring_model import Limits
from ..drivers.errors import BadReading
from ..lab import RadarBench
from ..lab.config_benches import RadarConfig
from ..lab.radar_bench import Light
from ..physics.units import Array

_LINE_BAND_NM = 0.16  # holds a laser line, wherever the OSA's axis error puts it
_STEP_NM = 0.01
_LEAST_PASSED = 0.17  # of a peak
_DRIFT_NM, _DRIFT_LEVEL = 0.015, 0.2  # well above an OSA's repeatability, and a connector's


def view(bank: int, bench: RadarBench, volts: Array, light: Light = "lasers") -> None:
    bench.check_osa()
    bench.check_heat(volts)
    bench.wire("spectrum")
    bench.light(light)
    bench.monitor(bank)
    bench.heat(volts)


def read_lines(bench: RadarBench) -> dict[str, Array]:
    """Each channel's power above the OSA's dark signal, and that signal, from the gap beside it."""
    channels_nm, gap_nm = np.array(bench.config.channels_nm), bench.config.spacing_nm / 2
    spectrum = bench.sweep(channels_nm[0] - _LINE_BAND_NM, channels_nm[-1] + gap_nm + _LINE_BAND_NM)
    dark_mw = spectrum.band_power_mw(channels_nm + gap_nm, _LINE_BAND_NM)
    power_mw = spectrum.band_power_mw(channels_nm, _LINE_BAND_NM) - dark_mw
    # The floor may be an offset or noise about zero. Rings leak, so beside a bright line even a parked one shows.
    floor_mw = max(np.abs(dark_mw).min(), np.median(np.abs(spectrum.power_mw)) * _LINE_BAND_NM / spectrum.resolution_nm)
    if power_mw.max() < 5 * floor_mw:
        raise BadReading(f"{bench.config.osa} shows no laser; check the lasers and the monitor fibre")
    if power_mw.max() > 1000 * floor_mw and power_mw.min() < floor_mw:
        raise BadReading(f"{bench.config.osa} shows no laser at {channels_nm[power_mw.argmin()]:g} nm")
    return {"power_mw": power_mw, "dark_mw": dark_mw}


def survey_axis_nm(config: RadarConfig) -> Array:
    """One FSR below the middle of the channels, and as far above it as a heater takes a resonance."""
    middle_nm, fsr_nm = np.mean(config.channels_nm), config.chip.fsr_nm
    return (
        np.arange(round((middle_nm - 1.1 * fsr_nm) / _STEP_NM), round((middle_nm + 1.3 * fsr_nm) / _STEP_NM)) * _STEP_NM
    )


def survey_span_nm(config: RadarConfig) -> tuple[float, float]:
    axis_nm = survey_axis_nm(config)
    return round(axis_nm[0] - 2 * _STEP_NM, 3), round(axis_nm[-1] + 2 * _STEP_NM, 3)


def read_spectrum(bench: RadarBench) -> Array:
    """Power in each step of the survey axis, whatever the OSA's own sampling."""
    spectrum = bench.sweep(*survey_span_nm(bench.config))
    return spectrum.band_power_mw(survey_axis_nm(bench.config), _STEP_NM).astype(np.float32)


def cold_change(bank: int, axis_nm: Array, then_mw: Array, now_mw: Array, tolerance: float) -> str:
    """What differs between two spectra at the same voltages, in words, or nothing."""
    then, now = (find_resonances(axis_nm, power_mw) for power_mw in (then_mw, now_mw))
    shift_nm = np.median(now.wavelength_nm[now.nearest(then.wavelength_nm)] - then.wavelength_nm)
    if abs(shift_nm) > _DRIFT_NM * tolerance:
        return f"the resonances of bank {bank} have moved by {1e3 * shift_nm:+.0f} pm"
    change = now_mw.sum() / then_mw.sum() - 1
    return f"the light from bank {bank} has changed by {change:+.0%}" * bool(abs(change) > _DRIFT_LEVEL * tolerance)


def limits_of(bench: RadarBench) -> Limits:
    return Limits(bench.evs.max_volts, bench.evs.max_total_mw, bench.evs.load_ohms)


def confirm_heaters(banks: int, read: Callable[[int], Array]) -> Array:
    """With every ring set about half way up its line, each bank must still pass each channel.

    An open heater cools every bank, from a moment that nothing else may show, so this is a run's last word.
    `read` gives a bank's channels as shares of their peaks, and so does this, for all banks.
    """
    passed = []
    for bank in reversed(range(banks)):
        passed.append(read(bank))
        if passed[-1].min() < _LEAST_PASSED:
            raise CalibrationError(
                f"bank {bank} has lost channel {passed[-1].argmin()}: a heater is open, or the chip drifted"
            )
    return np.array(passed[::-1])
