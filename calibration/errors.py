from ..drivers.errors import LightloopError


class CalibrationError(LightloopError):
    """A calibration is missing or does not apply, or the measurements do not support one."""


class Unreachable(CalibrationError):
    """The rings cannot give these weights, or not within the limits on voltage and power."""
