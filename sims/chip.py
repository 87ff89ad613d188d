"""The ring chip: heaters, temperature and the banks' transmission."""

from dataclasses import dataclass

import numpy as np

from ..physics import rings
from ..physics.units import Array, from_db
from .clocks import Timeline
from .noise import Noise, RandomWalk
from .settings import RadarTwinSettings

_FULL_POWER_MW = 81.0
_BANK_PITCH = 3.0  # in ring pitches
_HISTORY = 50_000  # heater changes that can be looked back on


@dataclass(frozen=True)
class ChipDesign:
    """The chip as drawn. The twin's own chip differs from it by its seed."""

    banks: int
    channels_nm: tuple[float, ...]
    fsr_nm: float
    heater_ohms: float
    nm_per_mw: float


class Chip:
    def __init__(self, design: ChipDesign, settings: RadarTwinSettings, noise: Noise) -> None:
        self._settings, self._noise = settings, noise
        self.channels_nm = np.array(design.channels_nm)
        shape = (design.banks, self.channels_nm.size)
        rng = noise.stream("chip")
        self._centre_nm = float(self.channels_nm.mean())
        self._group_length_nm = self._centre_nm**2 / design.fsr_nm
        self._cold_nm = self.channels_nm + settings.cold_offset_rms_nm * rng.standard_normal(shape)
        linewidth_nm = self._centre_nm / rng.uniform(*settings.q, shape)
        self._coupling, self._round_trip = rings.ring_coefficients(
            design.fsr_nm / linewidth_nm, rng.uniform(*settings.peak_drop, shape)
        )
        self._split_nm = linewidth_nm * rng.uniform(0, settings.splitting_linewidths, shape)
        self._ripple_nm, self._ripple_phase = (rng.uniform(0.7, 1.5, design.banks), rng.uniform(0, 7, design.banks))
        self._envelope_nm = self._centre_nm + rng.uniform(-5, 5, design.banks)

        self._ohms = design.heater_ohms * (1 + noise.spread("ohms", settings.heater_spread, shape))
        self._rise_per_mw = rng.uniform(*settings.resistance_rise, shape) / _FULL_POWER_MW
        efficiency = design.nm_per_mw * (1 + noise.spread("efficiency", settings.heater_spread, shape))
        bank, ring = np.indices(shape).reshape(2, -1)
        distance = np.hypot(_BANK_PITCH * (bank - bank[:, None]), ring - ring[:, None])
        crosstalk = np.maximum(settings.neighbour_crosstalk / np.maximum(distance, 1) ** 1.5, settings.least_crosstalk)
        crosstalk *= rng.uniform(1, 1.2, crosstalk.shape)
        np.fill_diagonal(crosstalk, 1)
        self._nm_per_mw = crosstalk * efficiency.ravel()

        self._drift_k = RandomWalk(noise.stream("drift"), settings.drift_k_in_an_hour * noise.on)
        self._heating = Timeline((np.zeros(shape), np.zeros(shape)), _HISTORY)  # the shift's start and goal
        self._volts = np.zeros(shape)
        # Call `reheat` after changing these. `leads` tells whose voltage each heater gets.
        self.connected, self.leads = np.ones(shape, bool), np.arange(bank.size).reshape(shape)
        self.warmer_k = 0.0  # by a fault
        self.stage_k = 0.0  # by a user's own twin

    def reheat(self, time_s: float) -> None:
        self.heat(time_s, self._volts)

    def heat(self, time_s: float, volts: Array) -> None:
        self._volts = volts
        self._heating.set(time_s, (self._heated_nm(time_s), self._shift_nm(volts, self.connected)))

    def settled_nm(self, volts: Array, warmer_k: float = 0.0) -> Array:
        """Where these voltages would leave the resonances, with no drift and no open heater."""
        return np.asarray(self._cold_nm + self._shift_nm(volts, True) + self._settings.nm_per_k * warmer_k)

    def resonances_nm(self, time_s: float) -> Array:
        fast_k = self._noise.at("temperature", time_s).normal(0, self._settings.fast_temperature_k)
        ambient_nm = self._settings.nm_per_k * (self._drift_k.at(time_s) + fast_k + self.warmer_k + self.stage_k)
        return np.asarray(self._cold_nm + self._heated_nm(time_s) + ambient_nm)

    def transmission(self, time_s: float, wavelength_nm: Array, banks: slice = slice(None)) -> Array:
        """The share of power that each bank drops, as (banks, wavelengths)."""
        return self.passed(self.resonances_nm(time_s), wavelength_nm, banks)

    def passed(self, resonances_nm: Array, wavelength_nm: Array, banks: slice = slice(None)) -> Array:
        def by_ring(values: Array) -> Array:
            return values[banks].T[..., None]

        split_nm = np.multiply.outer([-0.5, 0.5], by_ring(self._split_nm))
        modes_nm = by_ring(resonances_nm) + split_nm
        phase = rings.round_trip_phase(wavelength_nm, modes_nm, self._group_length_nm)
        through, drop = rings.add_drop(phase, by_ring(self._coupling), by_ring(self._round_trip))
        _, dropped = rings.bank((through[0] + through[1]) / 2, (drop[0] + drop[1]) / 2)
        ripple = np.sin(2 * np.pi * wavelength_nm / self._ripple_nm[banks, None] + self._ripple_phase[banks, None])
        envelope = ((wavelength_nm - self._envelope_nm[banks, None]) / 10) ** 2
        loss_db = self._settings.ripple_db * (1 + ripple) / 2 + self._settings.envelope_db_at_10_nm * envelope
        return np.asarray(dropped * from_db(-loss_db))

    def _shift_nm(self, volts: Array, connected: Array | bool) -> Array:
        power_mw = rings.heater_power_mw(volts.ravel()[self.leads] * connected, self._ohms, self._rise_per_mw)
        return np.asarray((self._nm_per_mw @ power_mw.ravel()).reshape(power_mw.shape))

    def _heated_nm(self, time_s: float) -> Array:
        changed_s, (start_nm, goal_nm) = self._heating.since(time_s)
        left = np.exp(-max(time_s - changed_s, 0) / self._settings.settling_s)
        if left < 1e-3 and not self._noise.on:  # so that a reading does not depend on the one before
            return np.asarray(goal_nm)
        return np.asarray(goal_nm + left * (start_nm - goal_nm))
