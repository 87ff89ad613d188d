"""Ring calibration by one model of the whole chip: search each bank, dither all heaters, fit, and test the fit."""

import numpy as np
from threadpoolctl import threadpool_limits

from ..calibration import CalibrationError, RingModel
from ..calibration.bank_fit import fit_bank
from ..calibration.heaters import fit_heaters
from ..calibration.optics import Optics
from ..calibration.optics_fit import ideal_optics
from ..lab import RadarBench, Result, Run
from ..physics.units import Array
from .guard import CHECK
from .monitor import limits_of
from .ring_search import BankSearch, blue_reach_nm, pitch_nm
from .ring_verdict import MeasuredBank, judge
from .viewer import Sighting, Viewer

_SPARE_SWEEPS = 24  # for each bank, beyond one for every heater of the chip
_ANCHORS, _TESTS = 2, 8  # closing readings of each bank: to find its drift, and then to score it
_COOLED_NM = 0.003


def measure_model(run: Run, bench: RadarBench) -> tuple[RingModel, Result]:
    """Every step bears on the whole, so readings that do not add up are all withdrawn."""
    # Matrices this small gain nothing from threads, and on a busy computer those wait for each other.
    with run.provisional(CalibrationError, whole=True), threadpool_limits(1):
        viewer, drive_v2 = Viewer(run, bench), np.zeros(bench.config.shape)
        banks: list[MeasuredBank] = []
        for bank in range(len(drive_v2)):
            banks.append(_measure_bank(viewer, drive_v2, bank, banks))
        model, misfit_nm = _assemble(bench, banks)
        measured = viewer.settings
        model, commanded, sightings = _test(viewer, model, banks[-1].search)
        result = judge(bench, model, banks, misfit_nm, commanded, sightings)
    result.summary |= {"settings": viewer.settings, "check_readings": viewer.settings - measured}
    return model, result


def _measure_bank(viewer: Viewer, drive_v2: Array, bank: int, earlier: list[MeasuredBank]) -> MeasuredBank:
    run, config = viewer.run, viewer.bench.config
    count = round(1.2 * drive_v2.size) + _SPARE_SWEEPS
    run.stage(f"Measuring bank {bank}", 4 * drive_v2.shape[1] + 6 + count)
    search = BankSearch(viewer, drive_v2, bank)
    placed, channels_nm = search.search(), np.array(config.channels_nm)
    axis_nm = earlier[0].optics.axis_nm if earlier else _fine_axis_nm(viewer.bench, placed.width_nm)

    # Every heater of the chip is dithered at once. Banks still to come borrow this one's figures.
    known = [item.placed for item in earlier] + [placed] * (len(drive_v2) - bank)
    dithered_v2, moves_nm = np.repeat(drive_v2[None], count, axis=0), np.zeros((count, *drive_v2.shape))
    for index, item in enumerate(known):
        detuning_nm = [_detunings_nm(run.rng, count, width, pitch_nm(config)) for width in item.width_nm]
        moves_nm[:, index] = channels_nm + np.transpose(detuning_nm) - item.resonance_nm
        dithered_v2[:, index, item.heater] += moves_nm[:, index] / item.nm_per_v2
    volts, sweeps = viewer.bench.evs.nearest(np.sqrt(np.maximum(dithered_v2, 0))), []
    for setting in volts:
        viewer.bench.check_heat(setting)
    for setting in volts:
        search.check_drift()
        sweeps.append(viewer.sweep("dither", bank, setting, axis_nm)[0])

    ideal = ideal_optics(axis_nm, placed.width_nm, placed.group_length_nm, np.argsort(placed.heater))
    optics, found = fit_bank(ideal, sweeps, volts[:, bank, placed.heater], placed.resonance_nm + moves_nm[:, bank])
    return MeasuredBank(search, placed, volts, np.mean([sweep.lines_nm for sweep in sweeps], axis=0), optics, found)


def _fine_axis_nm(bench: RadarBench, width_nm: Array) -> Array:
    """Wherever a ring may be, with its flanks, in steps of about an eighth of the narrowest line."""
    config = bench.config
    step_nm = max(float(np.clip(np.floor(width_nm.min() / 8 / 0.005), 1, 4)) * 0.005, bench.osa.resolution_nm / 2.5)
    margin_nm = 2 * float(np.clip(width_nm.max(), 0.3, pitch_nm(config) / 2))
    ends_nm = config.channels_nm[0] - 0.3 - margin_nm, config.channels_nm[-1] + pitch_nm(config) / 2 + margin_nm
    return np.arange(round(ends_nm[0] / step_nm), round(ends_nm[1] / step_nm)) * step_nm


def _detunings_nm(rng: np.random.Generator, count: int, width_nm: float, spacing_nm: float) -> Array:
    """From the blue flank to the parking place in random order, half of them where weights lie."""
    edges_nm = [
        -float(blue_reach_nm(width_nm, spacing_nm)),
        -0.08,
        min(1.4 * width_nm, 0.4 * spacing_nm),
        0.52 * spacing_nm,
    ]
    return rng.permutation(np.interp(np.linspace(0, 1, count), [0, 0.22, 0.72, 1], edges_nm))


def _assemble(bench: RadarBench, banks: list[MeasuredBank]) -> tuple[RingModel, Array]:
    found_nm = np.array([[item.resonance_nm for item in bank.found] for bank in banks])
    heaters, misfit_nm = fit_heaters(np.array([bank.volts for bank in banks]), found_nm, bench.evs.max_volts)
    lines_nm, lasers = np.mean([bank.lines_nm for bank in banks], axis=0), []
    for bank in banks:
        passed = [item.gain * bank.optics.dropped(lines_nm, item.resonance_nm) for item in bank.found]
        seen_mw = np.sum([item.line_mw for item in bank.found], axis=0)
        lasers.append(seen_mw / np.sum(passed, axis=0) / bank.optics.background_at(lines_nm))
    heater, optics = np.array([bank.placed.heater for bank in banks]), Optics.stack([bank.optics for bank in banks])
    channels_nm, park_nm = np.array(bench.config.channels_nm), pitch_nm(bench.config) / 2
    model = RingModel(channels_nm, lines_nm, park_nm, heater, optics, heaters, np.array(lasers), limits_of(bench))
    if (stray := misfit_nm / optics.width_nm).max() > 0.1:
        worst = np.unravel_index(stray.argmax(), stray.shape)
        raise CalibrationError(
            f"bank {worst[0]}, ring {heater[worst]}: the fit is poor, since its resonance strays "
            f"{1e3 * misfit_nm[worst]:.0f} pm from its heater's law; check its heater and the temperature"
        )
    return model, misfit_nm


def _test(viewer: Viewer, model: RingModel, last: BankSearch) -> tuple[RingModel, Array, list[list[Sighting]]]:
    """Visit each bank again, correct its drift, and read random weights that the fit has not seen."""
    run, banks = viewer.run, model.shape[0]
    weights = run.rng.random((_ANCHORS + _TESTS, *model.shape))
    for _ in range(2):
        run.stage("Testing the model", banks * len(weights))
        sightings, shared_nm = [], []
        for bank in reversed(range(banks)):
            seen, correction_nm, misses_nm = [], np.zeros(model.shape), []
            for index, vector in enumerate(weights):
                last.check_drift()
                corrected = model.shifted(correction_nm)
                seen.append(viewer.sight(CHECK, corrected, bank, corrected.to_volts(vector)))
                misses_nm.append(correction_nm[bank] + seen[-1].miss_nm)
                if index < _ANCHORS:
                    correction_nm[bank] = np.mean(misses_nm, axis=0)
            correction_nm[bank] = np.mean(misses_nm, axis=0)
            model = model.shifted(correction_nm)
            sightings.append(seen[_ANCHORS:])
            shared_nm += np.mean(misses_nm, axis=1).tolist()
        # A heater that opens in a bank already visited shows only as a sudden cooling, so then go round again.
        if np.diff(shared_nm).min() > -_COOLED_NM:
            break
    return model, model.commanded(weights[_ANCHORS:]), sightings[::-1]
