"""The EVS heater source: DAC8564s and amplifiers behind lightloop's firmware."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..physics.units import Array
from .clock import Clock
from .errors import InstrumentError
from .evs_framing import Framing
from .instrument import Identity, Instrument
from .links import SerialLink, StreamLink

_REFERENCE_V = 2.5
_RAMP_STEP_S = 0.02
LEASE_S = 10.0


class Evs(Instrument):
    """Sets all outputs at once, within limits on voltage, total power and slew.

    While outputs are live, the driver keeps renewing a lease. If the host dies, the board zeroes them.
    """

    def __init__(
        self,
        link: str | StreamLink,
        *,
        max_volts: float,
        gain: float = 4.0,
        load_ohms: float = 1000.0,
        max_total_mw: float = math.inf,
        slew_v_per_s: float = 50.0,
        name: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.link = SerialLink(link, 115_200) if isinstance(link, str) else link
        super().__init__(self.link.address, name, clock)
        self.max_volts, self.gain, self.load_ohms = max_volts, gain, load_ohms
        self.max_total_mw, self.slew_v_per_s = max_total_mw, slew_v_per_s
        self._volts_per_code = gain * _REFERENCE_V / 65536
        if not 0 < max_volts <= gain * _REFERENCE_V:
            raise self._refuse(f"max_volts must be above 0 and at most {gain * _REFERENCE_V:g} with this gain")
        self._max_code = min(int(max_volts / self._volts_per_code), 65535)
        self._framing = Framing(self.link)
        self._busy = threading.Lock()
        self._stop_renewing: Callable[[], None] | None = None
        self._sent: list[int] | None = None
        with self._opening(), self._talking("ID"):
            maker, model, serial, protocol, outputs = self._request("ID")
            self._identify(Identity(maker, model, serial, protocol), "EVS")
            self.outputs = int(outputs)

    def volts(self) -> Array:
        """What the board last gave its DACs. Raises if that changed under us while we were driving it."""
        return self._confirmed_codes() * self._volts_per_code

    def check(self, volts: Array) -> None:
        """Raise if `set_volts` would refuse these voltages."""
        if volts.shape != (self.outputs,):
            raise self._refuse(f"it takes {self.outputs} voltages, not {volts.shape}")
        if not np.all(allowed := (volts >= 0) & (volts <= self.max_volts)):
            output = int(np.argmin(allowed))
            raise self._refuse(f"{volts[output]:g} V on output {output} is outside 0 to max_volts, {self.max_volts:g}")
        if (total_mw := 1e3 * np.sum(volts**2) / self.load_ohms) > self.max_total_mw:
            raise self._refuse(f"{total_mw:.0f} mW in all is over max_total_mw, {self.max_total_mw:g}")

    def set_volts(self, volts: Array) -> None:
        """Ramp every output to its voltage."""
        volts = np.asarray(volts, float)
        self.check(volts)
        if self._stop_renewing is None:
            self._request("LIMIT", self._max_code)
            self._request("LEASE", round(LEASE_S * 1e3))
            self._request("CLEAR")
            self._stop_renewing = self.clock.every(LEASE_S / 4, self._renew)
        # The limit falls between two codes, so rounding to the nearest could pass it.
        self._ramp(self._confirmed_codes(), np.minimum(np.rint(volts / self._volts_per_code), self._max_code))

    def hold(self) -> None:
        """Keep the present voltages after this program has gone."""
        self.volts()
        self._request("LEASE", 0)
        self._release()

    def make_safe(self) -> None:
        self._ramp(self._read()[1], np.zeros(self.outputs))
        self._release()

    def close(self) -> None:
        self._release()
        with self._busy:
            self.link.close()

    def _confirmed_codes(self) -> Array:
        tripped, codes = self._read()
        if tripped and self._stop_renewing:
            raise self._fault("its watchdog zeroed the heaters, because the host was silent for too long")
        if self._sent is not None and self._sent != codes.tolist():
            raise self._fault("its outputs are no longer those last set; it was reset, or another program changed them")
        return codes

    def _ramp(self, start: Array, target: Array) -> None:
        distance_v = np.abs(target - start).max() * self._volts_per_code
        steps = max(1, math.ceil(distance_v / (self.slew_v_per_s * _RAMP_STEP_S)))
        for step in range(1, steps + 1):
            codes, self._sent = np.rint(start + (target - start) * step / steps).astype(int).tolist(), None
            self._request("SET", *codes)
            self._sent = codes
            self.clock.sleep(distance_v / steps / self.slew_v_per_s)

    def _read(self) -> tuple[bool, Array]:
        with self._talking("GET"):
            tripped, *codes = map(int, self._request("GET"))
        return bool(tripped), np.array(codes)

    def _request(self, command: str, *values: int) -> list[str]:
        with self._busy, self._talking(command):
            return self._framing.request(command, *values)

    def _renew(self) -> None:
        if self._busy.acquire(blocking=False):  # otherwise a frame is on its way, which does as well
            try:
                # If the lease is lost, the board latches that, and the next reading raises.
                with suppress(InstrumentError, ValueError):
                    if self._stop_renewing:
                        self._framing.request("GET")
            finally:
                self._busy.release()

    def _release(self) -> None:
        self._sent = None
        if self._stop_renewing:
            self._stop_renewing()
            self._stop_renewing = None
