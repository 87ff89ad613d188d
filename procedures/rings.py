"""Ring calibration by the first paper's method: an offset voltage and one curve for each ring."""

import numpy as np

from ..calibration.curves import RingCurves, falling_flank
from ..calibration.errors import CalibrationError
from ..lab import RadarBench, Result, Run
from ..physics.units import Array
from .guard import CHECK
from .monitor import confirm_heaters, read_lines, survey_axis_nm, view
from .ring_offsets import REST_WIDTHS, OffsetSearch

_FLANK_POINTS, _TAIL_POINTS = 31, 6
_MOST_CHANGE = 0.25  # in a resting ring's level; moving the fibre gives up to 0.14, and 0.4 K as much as this


def measure_curves(run: Run, bench: RadarBench) -> tuple[RingCurves, Result]:
    """Every step bears on the whole, so readings that do not add up are all withdrawn."""
    with run.provisional(CalibrationError, whole=True):
        return _measure_curves(run, bench)


def _measure_curves(run: Run, bench: RadarBench) -> tuple[RingCurves, Result]:
    search = OffsetSearch(run, bench)
    offsets = search.search()
    shape = banks, rings = bench.config.shape

    # Each curve runs from just before the peak to the parking place, while all other rings rest.
    park_nm = bench.config.spacing_nm / 2
    knee_nm = np.minimum(1.6 * offsets.width_nm, 0.8 * park_nm)
    flank_nm = np.linspace(-0.4 * offsets.width_nm, knee_nm, _FLANK_POINTS, axis=-1)
    tail_nm = np.linspace(knee_nm, park_nm, _TAIL_POINTS + 1, axis=-1)[..., 1:]
    from_rest_nm = np.concatenate([flank_nm, tail_nm], axis=-1) - REST_WIDTHS * offsets.width_nm[..., None]
    volts = np.sqrt(np.maximum(offsets.rest_v2[..., None] + from_rest_nm / offsets.nm_per_v2[..., None], 0))
    rest_volts = np.sqrt(offsets.rest_v2)
    dark_mw: list[Array] = []

    def step(name: str, bank: int, setting: Array) -> dict[str, Array]:
        def measure() -> dict[str, Array]:
            view(bank, bench, setting)
            return read_lines(bench)

        return run.step(name, measure, bank=bank, volts=setting)

    def read(bank: int, moved: tuple[int, ...], to_volts: float) -> Array:
        setting = rest_volts.copy()
        setting[moved] = to_volts

        search.check_drift(bank)
        reading = step("lines", bank, setting)
        dark_mw.append(reading["dark_mw"])
        return reading["power_mw"]

    run.stage("Measuring curves", volts.size + banks * (banks * rings + 2))
    power_mw, parking_v2 = np.zeros(volts.shape), np.zeros(shape * 2)
    resting_mw = np.zeros(shape)
    for bank in range(banks):
        resting_mw[bank] = read(bank, (0, 0), rest_volts[0, 0])
        for ring in range(rings):
            power_mw[bank, ring] = [read(bank, (bank, ring), value)[ring] for value in volts[bank, ring]]
            if power_mw[bank, ring].max() < 10 * abs(np.mean(dark_mw)):
                raise CalibrationError(f"bank {bank} shows no laser at {bench.config.channels_nm[ring]:g} nm")

        # A parked ring is hotter than a resting one, which changes the offset voltages of the others.
        flanks = [falling_flank(*curve) for curve in zip(volts[bank], power_mw[bank], strict=True)]
        readings = [resting_mw[bank]]
        readings += [read(bank, parked, volts[parked][-1]) for parked in np.ndindex(shape)]
        for ring, flank in enumerate(flanks):
            resting_v2, *apparent_v2 = np.interp(np.array(readings)[:, ring], *flank)
            parking_v2[bank, ring] = np.reshape(apparent_v2, shape) - resting_v2
            parking_v2[bank, ring, bank, ring] = 0

    # A change of temperature spoils the curves from then on, so compare with each bank's first reading.
    peak_mw = power_mw.max(axis=-1)
    passed = confirm_heaters(banks, lambda bank: step(CHECK, bank, rest_volts)["power_mw"] / peak_mw[bank])
    change = passed * peak_mw / resting_mw
    if abs(np.log(change)).mean(axis=1).max() > _MOST_CHANGE * run.check_tolerance:
        raise CalibrationError(
            "the rings have moved since their curves were taken; check the chip's temperature and its heaters"
        )

    # The lasers are unequal, so the broadband peaks give each curve its height.
    full_scale_mw = peak_mw / offsets.peak
    channels_nm = np.array(bench.config.channels_nm)
    transmission = power_mw / full_scale_mw[..., None]
    curves = RingCurves(channels_nm, volts, transmission, full_scale_mw, offsets.nm_per_v2, rest_volts, parking_v2)
    by_ring, by_point, by_wavelength = ("bank", "ring"), ("bank", "ring", "point"), ("bank", "wavelength_nm")
    return curves, Result(
        {
            "method": "curves",
            "settings": offsets.settings + len(dark_mw) + banks,
            "check_readings": banks,
            "offset_volts": curves.offset_volts.round(4).tolist(),
            "zero_transmission": curves.zero.round(4).tolist(),
            "dark_mw": float(np.mean(dark_mw)),
        },
        {
            "channel_nm": (("ring",), channels_nm),
            "wavelength_nm": (("wavelength_nm",), survey_axis_nm(bench.config)),
            "unheated_mw": (by_wavelength, offsets.unheated_mw),
            "placed_mw": (by_wavelength, offsets.placed_mw),
            "unheated_resonance_nm": (by_ring, offsets.unheated_nm),
            "linewidth_nm": (by_ring, offsets.width_nm),
            "offset_volts": (by_ring, curves.offset_volts),
            "volts": (by_point, volts),
            "transmission": (by_point, transmission),
        },
    )
