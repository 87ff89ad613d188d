"""The EVS heater source: DAC8564s and amplifiers behind a microcontroller."""

import math
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
from numpy.typing import ArrayLike

from ..physics.units import Array
from .clock import Clock, WallClock
from .errors import InstrumentError, LightloopError, LinkError, LinkTimeout, SwitchedOff
from .evs_framing import Framing, LightloopFraming
from .instrument import Identity, Instrument, exclusive
from .links import StreamLink, serial_link

_REFERENCE_V = 2.5
_RAMP_STEP_S = 0.02
_BOOT_TRIES = 4  # opening a port reboots some boards, which then ignore their input for a second or two
LEASE_S = 10.0


class Evs(Instrument):
    """Sets all outputs at once, within limits on voltage, total power and slew.

    While outputs are live, the driver keeps renewing a lease. If the host dies, the board zeroes them.
    """

    ADJUSTABLE = (*Instrument.ADJUSTABLE, "timeout_s")
    timeout_s = 1.0

    def __init__(
        self,
        link: str | StreamLink,
        *,
        max_volts: float,
        gain: float = 4.0,
        load_ohms: float = 1000.0,
        max_total_mw: float = math.inf,
        slew_v_per_s: float = 50.0,
        framing: type[Framing] = LightloopFraming,
        name: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.link = self.link_to(link, framing) if isinstance(link, str) else link
        super().__init__(self.link.address, name, clock, shared=self.link.shared)
        self.max_volts, self.gain, self.load_ohms = max_volts, gain, load_ohms
        self.max_total_mw, self.slew_v_per_s = max_total_mw, slew_v_per_s
        if not (0 < gain < math.inf and load_ohms > 0 and max_total_mw > 0 and slew_v_per_s > 0):
            raise self._refuse("gain, load_ohms, max_total_mw and slew_v_per_s must all be above 0")
        if not 0 < max_volts <= gain * _REFERENCE_V:
            raise self._refuse(f"max_volts must be above 0 and at most {gain * _REFERENCE_V:g} with this gain")
        self._volts_per_code = gain * _REFERENCE_V / 65536
        self._max_code = min(int(max_volts / self._volts_per_code), 65535)
        self._framing = framing(self.link)
        self._stop_renewing: Callable[[], object] | None = None
        self._sent: list[int] | None = None
        self._target: Array | None = None
        self._stop_watching: Callable[[], object] = lambda: None
        with self._opening():
            self.identity, self.outputs = self._wake()
        if self.link.shared:  # a serial port opens only once, so a hung program has to give it up by itself
            self._stop_watching = self._repeat(WallClock(), 0.2, Evs._give_way)

    @staticmethod
    def link_to(address: str, framing: type[Framing] = LightloopFraming) -> StreamLink:
        return serial_link(address, framing.BAUD)

    @exclusive
    def volts(self) -> Array:
        """What the board last gave its DACs. Raises if that changed under us while we were driving it."""
        return self._confirmed_codes() * self._volts_per_code

    @exclusive
    def tripped(self) -> bool:
        """Whether the watchdog has zeroed the outputs since they were last driven, by any program."""
        self._read()
        return self._framing.tripped

    def check(self, volts: ArrayLike) -> None:
        """Raise if `set_volts` would refuse these voltages."""
        volts = np.asarray(volts)
        if volts.shape != (self.outputs,) or volts.dtype.kind not in "iuf":
            raise self._refuse(f"it takes {self.outputs} voltages, not {volts.dtype} of shape {volts.shape}")
        if not np.all(allowed := (volts >= 0) & (volts <= self.max_volts)):
            output = int(np.argmin(allowed))
            raise self._refuse(f"{volts[output]:g} V on output {output} is outside 0 to max_volts, {self.max_volts:g}")
        if (total_mw := 1e3 * np.sum(volts**2.0) / self.load_ohms) > self.max_total_mw:
            raise self._refuse(f"{total_mw:.0f} mW in all is over max_total_mw, {self.max_total_mw:g}")

    def nearest(self, volts: ArrayLike) -> Array:
        """What the DACs' steps make of these voltages."""
        return self._codes(volts) * self._volts_per_code

    @exclusive
    def set_volts(self, volts: ArrayLike) -> None:
        """Ramp every output to its voltage."""
        self.check(volts)
        self._target = np.array(volts, float)
        if self._stop_renewing is None:
            with self._exchange("starting the watchdog"):
                self._framing.arm(self._max_code, LEASE_S)
            self._going_live(weakref.ref(self))
            self._stop_renewing = self._repeat(self.clock, LEASE_S / 4, lambda evs: evs.link.when_idle(evs._renew))
        self._ramp(self._confirmed_codes(), self._codes(volts))

    @exclusive
    def set_output(self, output: int, volts: float) -> None:
        """Ramp one output, counted from 0, and leave the others."""
        self._whole("the output", output, 0, self.outputs - 1)
        every = self.volts()
        every[output] = volts
        self.set_volts(every)

    @exclusive
    def hold(self) -> None:
        """Keep the present voltages after this program has gone, unless its `with` block ends in an error."""
        self.volts()
        with self._exchange("stopping the watchdog"):
            self._framing.hold()
        self._release()
        self._held, self._target = True, None

    def confirm(self) -> None:
        self.volts()

    @exclusive
    def restore(self) -> None:
        try:
            self._confirmed_codes()
        except (SwitchedOff, LinkError):
            raise
        except InstrumentError:  # a trip or a reset, which is what this mends
            pass
        self._release()
        if self._target is not None:
            self.set_volts(self._target)

    @exclusive
    def make_safe(self) -> None:
        """Ramp to zero. After a trip, this is also how to start afresh."""
        self._target = None
        self._ramp(self._read(), np.zeros(self.outputs))
        self._release()

    def close(self) -> None:
        self._stop_watching()
        self._release()
        self.link.close()
        super().close()

    def _repeat(self, clock: Clock, seconds: float, action: Callable[["Evs"], None]) -> Callable[[], object]:
        """A timer must not keep a forgotten driver alive, and with it the lease and the port."""
        alive = weakref.ref(self)
        stop = weakref.finalize(self, clock.every(seconds, lambda: action(evs) if (evs := alive()) else None))
        stop.atexit = False
        return stop

    def _give_way(self) -> None:
        if self._claims[0].is_lost():
            self.close()

    def _wake(self) -> tuple[Identity, int]:
        for _ in range(_BOOT_TRIES - 1):
            with suppress(LinkTimeout), self._exchange("connecting"):
                return self._framing.identify()
        with self._exchange("connecting"):
            return self._framing.identify()

    def _codes(self, volts: ArrayLike) -> Array:
        # The limit falls between two codes, so rounding to the nearest could pass it.
        return np.asarray(np.minimum(np.rint(np.asarray(volts, float) / self._volts_per_code), self._max_code))

    def _confirmed_codes(self) -> Array:
        codes = self._read()
        if self._framing.tripped and self._stop_renewing:
            raise self._fault("its watchdog zeroed the heaters, because the host was silent for too long")
        if self._sent is not None and self._sent != codes.tolist():
            with self._exchange("asking whether it was reset"):
                was_reset = not codes.any() and self._framing.was_reset(self.outputs)
            if was_reset:
                raise self._fault("its outputs are no longer those last set, because it was reset")
            raise self._fault("something else has changed its outputs", SwitchedOff)
        return codes

    def _ramp(self, start: Array, target: Array) -> None:
        distance_v = np.abs(target - start).max() * self._volts_per_code
        steps = max(1, math.ceil(distance_v / (self.slew_v_per_s * _RAMP_STEP_S)))
        for step in range(1, steps + 1):
            codes, self._sent = np.rint(start + (target - start) * step / steps).astype(int).tolist(), None
            with self._exchange("setting the outputs"):
                self._framing.write(codes)
            self._sent = codes
            self.clock.sleep(distance_v / steps / self.slew_v_per_s)

    def _read(self) -> Array:
        with self._exchange("reading the outputs"):
            return np.array(self._framing.read(), int).reshape(self.outputs)

    @contextmanager
    def _exchange(self, doing: str) -> Iterator[None]:
        with self._talking(doing), self.link.exchange(self.timeout_s):
            yield

    def _renew(self) -> None:
        if self._stop_renewing:
            # If the lease is lost, the board latches that, and the next reading raises.
            with suppress(LightloopError), self._exchange("renewing the lease"):
                self._framing.renew()

    def _release(self) -> None:
        self._sent = None
        stop, self._stop_renewing = self._stop_renewing, None
        if stop:
            stop()
