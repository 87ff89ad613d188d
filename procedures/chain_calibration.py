"""The delay lines and the modulators, each calibrated on its own by aligning the chain to the pilot."""

import numpy as np

from ..calibration import CalibrationError
from ..calibration.soundings import LEVELS
from ..drivers.errors import BadReading
from ..lab import Result
from ..lab.config_benches import ChipLayer
from .chain import Chain, mode_of
from .guard import guarded
from .taps import Taps

_ON_TIME_PS = 2.0


def measure_delays(chain: Chain, setting: ChipLayer) -> Result:
    """The lines are left where they were corrected to."""
    with guarded(chain.run, BadReading):
        taps = _align(chain, setting, lines=True)
        if np.abs(late_ps := chain.late_ps(taps)).max() > _ON_TIME_PS:
            tap = np.abs(late_ps).argmax()
            line = chain.bench.config.banks[tap].delay_line
            raise CalibrationError(
                f"tap {tap} stays {late_ps[tap]:+.1f} ps off after {line} was corrected; check that line"
            )
    first, gains = chain.soundings[0].late, taps.sounding.gains
    by_tap = {
        "late_before_ps": (first - first[0]) * setting.tap_spacing_ps,
        "late_ps": late_ps,
        "positions_ps": taps.positions_ps,
    }
    return Result(
        {key: values.round(2).tolist() for key, values in by_tap.items()}
        | {"inputs_late_ps": (chain.soundings[0].inputs_late * setting.tap_spacing_ps).round(2).tolist()}
        | {"tap_spacing_ps": setting.tap_spacing_ps, "gains_v": gains.round(7).tolist(), "captures": chain.captures},
        {key: (("tap",), values) for key, values in by_tap.items()} | {"gains_v": (("tap", "input"), gains)},
    )


def measure_modulators(chain: Chain) -> Result:
    """In each mode that a layer uses. `before` is with no predistortion."""
    modes = {mode_of(setting): setting for setting in chain.bench.config.layers}
    before, after = [], []
    for setting in modes.values():
        with guarded(chain.run, BadReading):
            after.append(_align(chain, setting, lines=False).sounding)
        before.append(chain.soundings[0])
    curve = ("mode", "input", "level")
    return Result(
        {
            "modes": list(modes),
            "bend_before": [found.bends.round(5).tolist() for found in before],
            "bend_after": [found.bends.round(5).tolist() for found in after],
            "captures": chain.captures,
        },
        {
            "mode": (("mode",), np.array(list(modes))),
            "level": (("level",), LEVELS),
            "response_before": (curve, np.array([found.responses for found in before])),
            "response_after": (curve, np.array([found.responses for found in after])),
            "drive": (curve, np.array([chain.known.drives[mode] for mode in modes])),
        },
    )


def _align(chain: Chain, setting: ChipLayer, lines: bool) -> Taps:
    taps = chain.taps(chain.player(setting))
    chain.run.stage(f"Aligning for {mode_of(setting)}", chain.alignment_captures)
    chain.align(taps, lines=lines)
    return taps
