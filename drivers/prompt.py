"""Asking the person at the terminal, or in a notebook."""

import sys
import time

from .errors import LightloopError

_REACTION_S = 0.5


def ask_operator(text: str) -> str:
    """The line that they type."""
    print(f"\a{text} ", end="", file=sys.stderr, flush=True)
    asked = time.monotonic()
    try:
        while True:
            answer = input()
            # An Enter that comes at once was typed earlier, and must not confirm a change that nobody made.
            if time.monotonic() - asked > _REACTION_S or not sys.stdin.isatty():
                return answer.strip()
    except EOFError:
        raise LightloopError(f"this needs an operator, but there is no terminal to ask at: {text}") from None
