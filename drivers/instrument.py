"""What every driver has: a name, an identity, a safe state, and errors that say who raised them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from .clock import Clock, WallClock
from .errors import InstrumentError, LimitError


@dataclass(frozen=True)
class Identity:
    maker: str
    model: str
    serial: str
    version: str


class Instrument:
    identity: Identity

    def __init__(self, address: str, name: str | None, clock: Clock | None) -> None:
        self.address = address
        self.name = name or type(self).__name__
        self.clock = clock or WallClock()

    def make_safe(self) -> None:
        """Turn off whatever could harm the bench."""

    def close(self) -> None:
        """Let go of the link, and leave the outputs as they are."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.make_safe()
        finally:
            self.close()

    def _fault(self, message: str, kind: type[InstrumentError] = InstrumentError) -> InstrumentError:
        return kind(f"{self.name} at {self.address}: {message}")

    def _refuse(self, message: str) -> LimitError:
        return LimitError(f"{self.name}: {message}")

    @contextmanager
    def _talking(self, request: str) -> Iterator[None]:
        """Name this instrument in a link's errors, and in the failure to parse its reply."""
        try:
            yield
        except InstrumentError as error:
            if str(error).startswith(f"{self.name} at "):
                raise
            raise self._fault(f"{request}: {error}", type(error)) from error
        except (ValueError, LookupError, TypeError) as error:
            raise self._fault(f"{request}: the reply makes no sense ({error})") from error

    @contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _identify(self, identity: Identity, *models: str) -> None:
        self.identity = identity
        if not identity.model.upper().startswith(models):
            raise self._fault(f"expected {' or '.join(models)}, found {identity.maker} {identity.model}")
