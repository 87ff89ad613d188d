"""The person at the bench, as an instrument."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..drivers.errors import LightloopError

ACTIONS = ("wiring", "modulation", "light", "monitor", "delay", "target")
_REACTION_S = 0.5


@dataclass(frozen=True)
class Request:
    action: str
    values: dict[str, Any]
    text: str


Handler = Callable[[Request], None]


def prompt(request: Request) -> None:
    print(f"\a{request.text} Press Enter when done. ", end="", file=sys.stderr, flush=True)
    asked = time.monotonic()
    while sys.stdin.readline():
        # An Enter that comes at once was typed earlier, and must not confirm a change that nobody made.
        if time.monotonic() - asked > _REACTION_S or not sys.stdin.isatty():
            return
    raise LightloopError(f"this needs an operator, but there is no terminal to ask at: {request.text}")


class Operator:
    def __init__(self) -> None:
        self.default: Handler = prompt
        self.observer: Handler = lambda request: None
        self._handlers: dict[str, Handler] = {}

    def take_over(self, action: str, handler: Handler) -> None:
        """Have a turntable or a switch carry out one kind of request. It returns when that is done."""
        self._handlers[action] = handler

    def ask(self, action: str, text: str, **values: Any) -> None:
        request = Request(action, values, text)
        self.observer(request)
        self._handlers.get(action, self.default)(request)
