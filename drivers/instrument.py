"""What every driver has: a name, an identity, a safe state, and errors that say who raised them."""

import threading
import weakref
from abc import ABCMeta
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import wraps
from numbers import Integral
from typing import Any, Concatenate, NoReturn, ParamSpec, Self, TypeVar

from .claims import Claim
from .clock import Clock, WallClock
from .errors import InputError, InstrumentError, LimitError, TakenOver, WrongModel
from .signals import orderly_termination, uninterrupted

T = TypeVar("T")
P = ParamSpec("P")
Driver = TypeVar("Driver", bound="Instrument")


@dataclass(frozen=True)
class Identity:
    maker: str
    model: str
    serial: str
    version: str


def exclusive(method: Callable[Concatenate[Driver, P], T]) -> Callable[Concatenate[Driver, P], T]:
    """For an operation of several exchanges, which another thread must not come between."""

    @wraps(method)
    def locked(self: Driver, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self.lock:
            return method(self, *args, **kwargs)

    return locked


class _SealedWhenBuilt(ABCMeta):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        instrument = super().__call__(*args, **kwargs)
        instrument._sealed = True
        return instrument


class Instrument(metaclass=_SealedWhenBuilt):
    """Hold `lock` to keep other threads out between two calls."""

    ADJUSTABLE: tuple[str, ...] = ("name", "clock")
    identity: Identity
    _sealed = _held = False

    def __init__(self, address: str, name: str | None, clock: Clock | None, *, shared: bool = False) -> None:
        """What is `shared` can be reached by other processes too, and so is claimed."""
        self.address = address
        self.name = name or type(self).__name__
        self.clock = clock or WallClock()
        self.lock = threading.RLock()
        self._claims: list[Claim] = []
        self._signals = ExitStack()
        self._at_exit: Any = weakref.finalize(self, lambda: None)
        if shared:
            self._claim(address)

    def __setattr__(self, name: str, value: object) -> None:
        """An assignment that would never reach the instrument raises. Tests may still patch methods."""
        free = name[0] == "_" or not self._sealed or name in self.ADJUSTABLE
        if not (free or (callable(value) and callable(getattr(self, name, None)))):
            if hasattr(self, name):
                raise AttributeError(f"{self.name}: {name} cannot be assigned; settings are arguments of its methods")
            similar = get_close_matches(name, [known for known in dir(self) if known[0] != "_"], 1)
            raise AttributeError(f"{self.name} has no {name}" + "".join(f"; did you mean {n}?" for n in similar))
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"<{self.name} at {self.address}>"

    def make_safe(self) -> None:
        """Turn off whatever could harm the bench."""

    def self_test(self) -> Iterable[str]:
        """For a user's own driver: try it for `lightloop check`, with no output turned on, and say what was tried."""
        return ()

    def confirm(self) -> None:
        """Raise if it has left the state that it was put in."""

    def restore(self) -> None:
        """After a fault, put it back in that state."""

    def close(self) -> None:
        """Let go of the link, and leave the outputs as they are."""
        self._at_exit.detach()
        for claim in self._claims:
            claim.release()

    def __enter__(self) -> Self:
        self._signals.enter_context(orderly_termination())
        return self

    def __exit__(self, *error: object) -> None:
        with self._signals, uninterrupted():
            if error[0] is None and self._held:
                self.close()
            else:
                self._shut_down()

    def _shut_down(self) -> None:
        try:
            with suppress(TakenOver):
                try:
                    self.make_safe()
                except InstrumentError:  # a link that broke unnoticed fails once, and then reconnects
                    self.make_safe()
        finally:
            self.close()

    def _going_live(self, keep: Callable[[], "Instrument | None"]) -> None:
        """A program that ends without closing it must not leave it so. `keep` gives it, if it still exists."""
        self._held = False
        self._at_exit.detach()
        self._at_exit = weakref.finalize(self, _shut_down_unless_held, keep)

    def _claim(self, key: str) -> None:
        self._claims.append(Claim(key.lower(), f"{self.name} at {self.address}"))

    def _fault(self, message: str, kind: type[InstrumentError] = InstrumentError) -> InstrumentError:
        return kind(f"{self.name} at {self.address}: {message}")

    def _refuse(self, message: str) -> LimitError:
        return LimitError(f"{self.name}: {message}")

    def _choose(self, what: str, value: str, options: dict[str, T]) -> T:
        for word, meaning in options.items():
            if str(value).lower() == word.lower():
                return meaning
        raise self._refuse(f"{what} must be one of {', '.join(options)}, not {value}")

    def _whole(self, what: str, value: int, low: int, high: int) -> int:
        if not (isinstance(value, Integral) and low <= value <= high):
            raise self._refuse(f"{what} must be a whole number from {low} to {high:,}, not {value}")
        return int(value)

    @contextmanager
    def _talking(self, request: str) -> Iterator[None]:
        """Name this instrument in a link's errors, and in the failure to parse its reply."""
        for claim in self._claims:
            claim.keep()
        try:
            yield
        except Exception as error:
            self._raise_as_own(request, error)

    def _raise_as_own(self, request: str, error: Exception) -> NoReturn:
        if isinstance(error, InstrumentError) and not str(error).startswith(f"{self.name} at "):
            raise self._fault(f"{request}: {error}", type(error)) from error
        if isinstance(error, ValueError | LookupError | TypeError | OverflowError) and not isinstance(
            error, InputError
        ):
            raise self._fault(f"{request}: the reply makes no sense ({error})") from error
        raise error

    @contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _identify(self, identity: Identity, *models: str) -> None:
        found = f"{identity.maker} {identity.model}"
        if not identity.model.upper().startswith(models):
            raise self._fault(f"expected {' or '.join(models)}, found {found}", WrongModel)
        if hasattr(self, "identity") and identity.serial != self.identity.serial:
            raise self._fault(f"{found} {identity.serial} has taken the place of {self.identity.serial}", WrongModel)
        vars(self).setdefault("identity", identity)


def _shut_down_unless_held(keep: Callable[[], Instrument | None]) -> None:
    if (instrument := keep()) and not instrument._held:
        instrument._shut_down()
