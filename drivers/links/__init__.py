"""Ways of moving bytes to and from an instrument."""

from .direct import DirectHttp, DirectLink, Session
from .http import HttpLink, NetworkHttp
from .recording import Recorder
from .replay import Replay
from .serial import SerialLink, serial_link
from .stream import StreamLink
from .tcp import SocketLink
from .visa import VisaLink, visa_link

__all__ = [
    "DirectHttp",
    "DirectLink",
    "HttpLink",
    "NetworkHttp",
    "Recorder",
    "Replay",
    "SerialLink",
    "Session",
    "SocketLink",
    "StreamLink",
    "VisaLink",
    "serial_link",
    "visa_link",
]
