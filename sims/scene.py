"""The room in front of the antennas, which is not quite the one that pretraining assumes."""

import numpy as np

from ..physics import echoes, signals
from ..physics.units import LIGHT_M_PER_S, Array
from .noise import Noise
from .settings import RadarTwinSettings

_FLIGHT_S = 2 * 2.0 / LIGHT_M_PER_S  # the turntable is 2 m from each antenna pair
_CLUTTER_POINTS = 4


class Scene:
    def __init__(self, settings: RadarTwinSettings, noise: Noise) -> None:
        self._settings, self._noise = settings, noise
        pairs = len(echoes.ANTENNA_ANGLES_DEG)
        self._gains = 10 ** (noise.spread("antennas", settings.antenna_spread_db, pairs) / 20)
        self._sizes = dict(zip(echoes.LETTERS, 1 + noise.spread("sizes", settings.size_spread, 4), strict=True))
        self._clutter_s = noise.spread("clutter", 4e-9, (pairs, _CLUTTER_POINTS))

    def responses(
        self,
        target: str | None,
        own_outline_m: list[list[float]] | None,
        angle_deg: float,
        placed_s: float,
        frequency_hz: Array,
    ) -> Array:
        """Each antenna pair's frequency response. The reference reflector's has magnitude 1."""
        spread_m = self._settings.placement_spread_m
        x_m, y_m = self._noise.at("placement", placed_s).uniform(-spread_m, spread_m, 2)
        responses = []
        for pair, view_deg in enumerate(echoes.ANTENNA_ANGLES_DEG):
            if own_outline_m is not None:
                size = 1 + self._noise.spread(f"size of {target}", self._settings.size_spread, 1)
                delays_s, amplitudes = echoes.sub_echoes(np.array(own_outline_m) * size, angle_deg + view_deg)
            elif target in echoes.LETTERS:
                outline_m = echoes.LETTERS[target] * self._sizes[target]
                delays_s, amplitudes = echoes.sub_echoes(outline_m, angle_deg + view_deg)
            else:
                delays_s, amplitudes = np.zeros(1), np.array([float(target == "reflector")])
            farther_m = x_m * np.cos(np.radians(view_deg)) - y_m * np.sin(np.radians(view_deg))
            delays_s = np.append(delays_s + 2 * farther_m / LIGHT_M_PER_S, self._clutter_s[pair])
            amplitudes = np.append(amplitudes, np.full(_CLUTTER_POINTS, self._settings.clutter_amplitude))
            delayed = signals.delay_responses(frequency_hz, _FLIGHT_S + delays_s)
            responses.append(self._gains[pair] * (amplitudes @ delayed))
        return np.array(responses)
