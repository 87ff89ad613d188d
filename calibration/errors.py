from ..drivers.errors import LightloopError


class CalibrationError(LightloopError):
    """A calibration is missing or does not apply, or the measurements do not support one."""
