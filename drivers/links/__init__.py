"""Ways of moving bytes to and from an instrument."""

from .http import HttpLink, NetworkHttp
from .serial import SerialLink
from .stream import DirectLink, Session, StreamLink
from .tcp import SocketLink
from .visa import VisaLink, visa_link

__all__ = [
    "DirectLink",
    "HttpLink",
    "NetworkHttp",
    "SerialLink",
    "Session",
    "SocketLink",
    "StreamLink",
    "VisaLink",
    "visa_link",
]
