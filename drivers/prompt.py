"""Asking the person at the terminal, or in a notebook."""

import sys
import time

from .errors import LightloopError

_REACTION_S = 0.5


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def ask_operator(text: str) -> str:
    """The line that they type."""
    try:
        if in_notebook():  # the question belongs beside its box, in which nothing can be typed ahead
            return input(f"{text} ").strip()
        print(f"\a{text} ", end="", file=sys.stderr, flush=True)
        asked = time.monotonic()
        while True:
            answer = input()
            # An Enter that comes at once was typed earlier, and must not confirm a change that nobody made.
            if time.monotonic() - asked > _REACTION_S or not sys.stdin.isatty():
                return answer.strip()
    except (EOFError, NotImplementedError):  # the second from a notebook that is run unattended
        raise LightloopError(f"this needs an operator, but there is no terminal to ask at: {text}") from None
