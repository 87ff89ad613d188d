"""What drivers take and give."""

from dataclasses import dataclass

import numpy as np

from ..physics.units import Array


@dataclass(frozen=True)
class Waveform:
    """Samples from -1 to 1, which span `amplitude_vpp` at the output."""

    samples: Array
    amplitude_vpp: float


@dataclass(frozen=True)
class Trace:
    """Evenly spaced voltages, timed from the trigger."""

    volts: Array
    start_s: float
    step_s: float


@dataclass(frozen=True)
class Spectrum:
    """Power within the resolution bandwidth, against ascending vacuum wavelength."""

    wavelength_nm: Array
    power_mw: Array
    resolution_nm: float

    def band_power_mw(self, centres_nm: Array, width_nm: float) -> Array:
        """The total power in a band around each centre."""
        first = np.searchsorted(self.wavelength_nm, centres_nm - width_nm / 2)
        last = np.searchsorted(self.wavelength_nm, centres_nm + width_nm / 2)
        means = [self.power_mw[a:b].mean() for a, b in zip(first, last, strict=True)]
        spans = (self.wavelength_nm[last - 1] - self.wavelength_nm[first]) * (last - first) / (last - first - 1)
        return np.asarray(np.array(means) * spans / self.resolution_nm)


@dataclass(frozen=True)
class Passband:
    """A flat band of a spectral filter. Everything outside the bands is blocked."""

    centre_thz: float
    width_ghz: int
    phase_rad: float = 0.0
    attenuation_db: float = 0.0
