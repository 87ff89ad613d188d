"""Twin of a Keysight DSOS804A."""

from .commands import InfiniiumTwin

__all__ = ["InfiniiumTwin"]
