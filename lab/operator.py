"""The person at the bench, as an instrument."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..drivers.prompt import ask_operator

ACTIONS = ("wiring", "modulation", "light", "monitor", "delay", "target")


@dataclass(frozen=True)
class Request:
    action: str
    values: dict[str, Any]
    text: str


Handler = Callable[[Request], None]


def prompt(request: Request) -> None:
    ask_operator(f"{request.text} Press Enter when done.")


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
