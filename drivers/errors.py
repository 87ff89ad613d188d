"""The errors that users are meant to read."""


class LightloopError(Exception):
    """A fault with a known cause. The command line prints it without a traceback."""


class InputError(LightloopError, ValueError):
    """A file or an argument that cannot be used."""


class LimitError(InputError):
    """A value outside an instrument's range or a limit from lab.yaml. Nothing was sent."""


class InstrumentError(LightloopError):
    """An instrument refused a command, or gave a reply that cannot be trusted."""


class LinkError(InstrumentError):
    """An instrument is absent, or its connection broke."""


class LinkTimeout(LinkError):
    """An instrument did not answer in time."""


class WrongModel(InstrumentError):
    """Something else answers at an instrument's address."""


class ReplayMismatch(LightloopError):
    """A driver did not repeat what a recording holds."""


class InUse(LightloopError):
    """Another process has the instrument."""


class TakenOver(LightloopError):
    """`lightloop safe` has taken the instrument from this process."""


class BadReading(InstrumentError):
    """A reading is dark or saturated, so it is not data."""


class BenchChanged(LightloopError):
    """The bench is no longer as it was, so recent readings are in doubt and a retry would not help."""


class ClippedError(BadReading):
    """A signal left the scope's range."""


class Drifted(LightloopError):
    """The bench has changed while a run was paused."""


class SwitchedOff(InstrumentError):
    """A person, another program or a protection circuit has changed an output, so it is not put back unasked."""
