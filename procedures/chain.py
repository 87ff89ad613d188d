"""The signal chain from the AWG to the scope, brought into line for each layer by measuring it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..calibration import CalibrationError, RingModel, WeightMap
from ..calibration.flanks import FlankBalance
from ..calibration.soundings import Sounding
from ..lab import RadarBench, Run
from ..lab.config_benches import ChipLayer
from ..physics.units import Array
from .feeds import Source
from .guard import CHECK, Change, Guard
from .playback import Player
from .taps import Taps

_TRIM_ROOM_PS = 80.0  # of a line's travel, kept free for its path's error
_ON_TIME_PS, _ROUNDS = 1.0, 5
_TRIM_ROUNDS, _TRIMMED_WIDTHS = 8, 0.025  # a round that finds less than this leaves a few hundredths of it
_CHECK_EVERY, _MOST_DISTORTION = 640, 0.02
_UNEVEN_NM = 0.03  # between the rings' drifts; more is no change of temperature


@dataclass
class Known:
    """What earlier measurements found. It is only where an alignment starts, since that measures all of it again."""

    path_ps: Array | None = None  # how late each tap is with its line where lab.yaml would have it
    drives: dict[str, Array] = field(default_factory=dict)  # the predistortion, by `mode_of`


def mode_of(setting: ChipLayer) -> str:
    return f"{setting.sideband_ghz:g} GHz sideband" if setting.sideband_ghz else "intensity"


class Chain:
    """What it learns in one layer, it starts from in the next."""

    def __init__(self, run: Run, bench: RadarBench, rings: WeightMap, known: Known | None = None) -> None:
        self.run, self.bench, self.rings, self.known = run, bench, rings, known or Known()
        self.soundings: list[Sounding] = []  # of the last alignment
        self._travel_ps = np.array([line.travel_ps for line in bench.delay_lines])
        self._timing: list[float] | None = None
        self._taken = Counter[str]()

    @property
    def captures(self) -> int:
        return self._taken.total()

    @property
    def check_captures(self) -> int:
        return self._taken[CHECK]

    @property
    def alignment_captures(self) -> int:
        """About how many."""
        return 3 * (len(self.bench.config.banks) * len(self.bench.config.inputs) + 2)

    def player(self, setting: ChipLayer) -> Player:
        return Player(self.bench, setting, self.known.drives.get(mode_of(setting)))

    def taps(self, source: Source) -> Taps:
        """Raises if the rings cannot give this layer's weights. Nothing moves yet."""
        positions_ps = self._nominal_ps(source.setting)
        if self.known.path_ps is not None:
            positions_ps = self._within_travel(positions_ps - self.known.path_ps)
        return Taps(self.run, self.bench, self.rings, source, positions_ps, self._taken)

    def find(self, taps: Taps) -> Sounding:
        """Find the test signal. For playback, the first time, that includes the path's delay and the clocks' skew."""
        if isinstance(player := taps.source, Player):
            if self._timing is None:
                (beacon, length), first = player.beacon(), np.zeros(taps.shape)
                first[0, 0] = 1
                self._timing = taps.trace("beacon", beacon, taps.volts(first), 0, length, lambda v: [*player.timing(v)])
            assert self._timing
            player.locate(self._timing[0])
            taps.skew = self._timing[1]
        return taps.sound()

    def align(self, taps: Taps, *, lines: bool = True) -> Guard[Sounding]:
        """Trim the rings, the delay lines and the predistortion until a sounding finds nothing to change.

        Gives a guard that sounds the taps again.
        """
        source, self.soundings = taps.source, [self.find(taps)]
        before_ps = np.inf
        for _ in range(_ROUNDS):
            changed = np.abs(self.trim(taps)).max() > 5e-4  # which changes a gain by 0.1 %
            if lines and _ON_TIME_PS < (off_ps := np.abs(self.late_ps(taps)).max()) < 0.7 * before_ps:
                self._move_lines(taps)  # but not again if the last move did not help
                changed, before_ps = True, off_ps
            if isinstance(source, Player):
                changed |= source.straighten(taps.sounding) | source.bring_together(taps.sounding)
            if not changed:
                break
            self.soundings.append(taps.sound())
        late_ps = self.late_ps(taps)
        if lines and np.abs(late_ps).max() > source.setting.tap_spacing_ps / 8:
            tap = np.abs(late_ps).argmax()
            raise CalibrationError(f"tap {tap} did not follow {self.bench.config.banks[tap].delay_line}")
        if (distortion := taps.sounding.distortion) > _MOST_DISTORTION * self.run.check_tolerance:
            raise CalibrationError(
                f"with {mode_of(source.setting)} modulation, the chain distorts the pilot by {distortion:.1%} of its "
                "range. Widen tap_spacing_ps or lower sideband_ghz, so that the signal fits the AWG's band, "
                "and look for reflections"
            )
        path_ps = self._nominal_ps(source.setting) - taps.positions_ps + late_ps
        self.known.path_ps = path_ps - path_ps[0]
        if isinstance(source, Player):
            self.known.drives[mode_of(source.setting)] = source.drives
        return Guard(self.run, lambda: self._check(taps), partial(_compare, source), taps.sounding, _CHECK_EVERY)

    def trim(self, taps: Taps) -> Array:
        """Correct a model for drift, by the taps' last sounding or check. Gives the drift; curves cannot be trimmed."""
        total_nm = np.zeros(self.rings.shape)
        for _ in range(_TRIM_ROUNDS):
            if not isinstance(model := self.rings, RingModel):
                return total_nm
            drift_nm = self._balance(taps, model, "trim", total_nm) - total_nm
            self.rings = taps.rings = model.shifted(drift_nm)
            total_nm = total_nm + drift_nm
            if (far := np.abs(drift_nm) / model.optics.width_nm).max() < _TRIMMED_WIDTHS:
                self._require_even(total_nm)
                return total_nm
            if far.max() > 3 * _TRIMMED_WIDTHS:  # so far off, the test signal had the wrong height
                taps.sound()
        raise CalibrationError(
            f"the rings of bank {far.max(axis=1).argmax()} do not settle on their channels; check the heaters, "
            "and run `lightloop calibrate drift`"
        )

    def late_ps(self, taps: Taps) -> Array:
        """Of each tap against the first."""
        return np.asarray((taps.sounding.late - taps.sounding.late[0]) * taps.source.setting.tap_spacing_ps)

    def _require_even(self, drift_nm: Array) -> None:
        if np.ptp(drift_nm) > _UNEVEN_NM * self.run.check_tolerance:
            bank = np.abs(drift_nm - np.median(drift_nm)).max(axis=1).argmax()
            raise CalibrationError(
                f"the rings of bank {bank} have moved {1e3 * np.ptp(drift_nm):.0f} pm against the others; check its "
                "heaters and their wiring with `lightloop calibrate drift`, through the OSA"
            )

    def _check(self, taps: Taps) -> Sounding:
        found = taps.sound(CHECK)
        if isinstance(self.rings, RingModel):  # a far heater changes the gains too little to show
            self._balance(taps, self.rings, CHECK, np.zeros(self.rings.shape))
        return found

    def _balance(self, taps: Taps, model: RingModel, name: str, known_nm: Array) -> Array:
        """The rings' drift, with what is known. Raises if it is that of an open heater."""
        balance, telling = FlankBalance(model, self.bench.config.driven, taps.source.setting.sideband_ghz), taps.telling
        traces = np.array([taps.test(name, volts) for volts in balance.volts])
        drift_nm = balance.drift_nm(traces[:, telling], taps.test_traces[..., telling], known_nm)
        if heater := balance.open_heater(drift_nm):
            raise CalibrationError(
                f"the rings have cooled as if the heater of bank {heater[0]}, ring {heater[1]} were open; "
                "check it, or see with `lightloop calibrate drift`"
            )
        return drift_nm

    def _move_lines(self, taps: Taps) -> None:
        """Only those that are off, since each may take a person."""
        late_ps = self.late_ps(taps)
        taps.positions_ps = self._within_travel(taps.positions_ps - late_ps * (np.abs(late_ps) > _ON_TIME_PS))

    def _nominal_ps(self, setting: ChipLayer) -> Array:
        offsets_ps = np.array(self.bench.config.line_offsets_ps(setting))
        return np.asarray(offsets_ps + np.clip((self._travel_ps - offsets_ps).min() / 2, 0, _TRIM_ROOM_PS))

    def _within_travel(self, positions_ps: Array) -> Array:
        least_ps, most_ps = 0.1 - positions_ps.min(), (self._travel_ps - positions_ps).min() - 0.1
        if least_ps > most_ps:
            wanted = ", ".join(f"{position:.0f}" for position in positions_ps - positions_ps.min())
            raise CalibrationError(f"the lines would need {wanted} ps, too much for their travel; check fixed_delay_ps")
        return np.asarray(positions_ps + np.clip(0, least_ps, most_ps))


def _compare(source: Source, before: Sounding, now: Sounding) -> Change:
    moved = np.abs((now.late - now.late[0]) - (before.late - before.late[0]))  # a reflector is never put back exactly
    late = f"tap {moved.argmax()} has moved by {source.setting.tap_spacing_ps * moved.max():.0f} ps against the first"
    change = now.gains / before.gains - 1
    tap, channel = np.unravel_index(np.abs(change).argmax(), change.shape)
    changed = f"the gain of bank {tap} on input {channel} has changed by {change[tap, channel]:+.0%}"
    return max(
        (8 * moved.max(), late),
        (np.abs(change).max() / source.gain_change, f"{changed}; check the heaters, lasers and chip temperature"),
    )
