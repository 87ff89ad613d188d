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


class ClippedError(InstrumentError):
    """A signal left the scope's range, so its trace is not data."""


class ReplayMismatch(LightloopError):
    """A driver did not repeat what a recording holds."""
