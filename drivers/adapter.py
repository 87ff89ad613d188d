"""Another library's driver, such as PyMeasure's or QCoDeS's, as an instrument of a bench."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .clock import Clock
from .errors import InstrumentError, LightloopError, LinkError
from .instrument import Identity, Instrument


class Adapter(Instrument):
    """The other driver makes its own connection, so on twins `address` is that of one served on loopback."""

    MODELS: tuple[str, ...]

    def __init__(
        self, address: str, *, visa_library: str = "@py", name: str | None = None, clock: Clock | None = None
    ) -> None:
        super().__init__(address, name, clock, shared=True)
        self.visa_library = visa_library
        self._device: Any = None
        with self._opening(), self.device():
            pass

    @abstractmethod
    def open(self) -> Any:
        """Connect the other driver to `self.address`, without changing any output, and give it."""

    def identify(self, device: Any) -> str:
        """Maker, model, serial number and version, between commas."""
        return str(device.ask("*IDN?"))

    def disconnect(self, device: Any) -> None:
        getattr(device, "adapter", device).close()  # PyMeasure's, or else QCoDeS's

    @contextmanager
    def device(self) -> Iterator[Any]:
        """The other driver. Its errors become ours, so that a step is tried again, on a new connection."""
        with self.lock, self._talking("its driver"):
            kind: type[InstrumentError] = LinkError
            try:
                if self._device is None:
                    self._device = self.open()
                    self._greet()
                kind = InstrumentError
                yield self._device
                self._greet()  # shows that what was written has arrived, and that replies are in step
            except BaseException as error:
                self._drop()  # a late reply must not answer the next question
                if isinstance(error, LightloopError) or not isinstance(error, Exception):
                    raise
                raise kind(f"{type(error).__name__}: {error}") from error

    def close(self) -> None:
        with self.lock:
            self._drop()
        super().close()

    def _greet(self) -> None:
        fields = [field.strip() for field in self.identify(self._device).split(",")]
        self._identify(Identity(*[*fields, "", "", ""][:4]), *self.MODELS)

    def _drop(self) -> None:
        device, self._device = self._device, None
        if device is not None:
            with suppress(Exception):
                self.disconnect(device)
