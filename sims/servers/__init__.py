"""Twins on loopback, over each transport that their instruments offer."""

from .listener import HOST, TRANSPORTS, TwinServer

__all__ = ["HOST", "TRANSPORTS", "TwinServer"]
