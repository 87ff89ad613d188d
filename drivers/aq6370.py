"""Yokogawa AQ6370 series optical spectrum analysers."""

import math
from contextlib import suppress

import numpy as np

from ..physics.units import from_db
from .clock import Clock, wait_until
from .data import Spectrum
from .errors import BadReading, InputError, InstrumentError, LightloopError, LinkError
from .instrument import exclusive
from .links import StreamLink
from .scpi import ScpiInstrument

RESOLUTIONS_NM = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0)
# The number that it reads back, and about how long 1,000 points take.
SENSITIVITIES = {"auto": (1, 0.2), "normal": (6, 1), "mid": (2, 2), "high1": (3, 5), "high2": (4, 20), "high3": (5, 75)}
_WORDS = {1: "NAUT", 6: "NORM", 2: "MID", 3: "HIGH1", 4: "HIGH2", 5: "HIGH3"}
_MAX_POINTS = 50_001
_SATURATED_DBM = 20
_ERROR_BITS = {32: "a command error", 16: "an execution error", 8: "a device error", 4: "a query error"}


class AQ6370(ScpiInstrument):
    """Single sweeps into trace A. `resolution_nm` and `sensitivity` are the defaults of `sweep`."""

    MODELS = ("AQ637",)
    ERROR_QUERY = "*ESR?"  # its error queue holds one bare number
    TERMINATOR = b"\r\n"
    timeout_s = 30.0  # queries can wait behind a sweep or the automatic zeroing
    _applied: tuple[object, ...] | None

    def __init__(
        self,
        link: str | StreamLink,
        *,
        user: str = "anonymous",
        password: str = " ",
        resolution_nm: float = 0.02,
        sensitivity: str = "normal",
        name: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        if not all(text.isascii() and text.isprintable() and len(text) <= 11 for text in (user, password)):
            raise InputError(f"{name or 'AQ6370'}: the user and password are at most 11 ASCII characters each")
        self._login, self._in_scpi = (user, password), False
        self.resolution_nm, self.sensitivity = resolution_nm, sensitivity
        super().__init__(link, name=name, clock=clock)
        with self._opening():
            self._check_settings(resolution_nm, sensitivity)

    @exclusive
    def sweep(
        self,
        start_nm: float,
        stop_nm: float,
        *,
        resolution_nm: float | None = None,
        sensitivity: str | None = None,
        averages: int = 1,
    ) -> Spectrum:
        """A sweep begun after this call. By default, one too wide to sample at the usual resolution gets a coarser."""
        if not 600 <= start_nm < stop_nm <= 1700:
            raise self._refuse(f"a sweep must ascend within 600 to 1700 nm, not {start_nm:g} to {stop_nm:g}")
        span_nm = math.ceil((stop_nm - start_nm) * 10 - 1e-6) / 10  # it is set in steps of 0.1 nm
        finest_nm = next(nm for nm in RESOLUTIONS_NM if 2 * span_nm / nm < _MAX_POINTS)  # or lines fall between points
        resolution_nm = max(self.resolution_nm, finest_nm) if resolution_nm is None else resolution_nm
        level, s_per_1000 = self._check_settings(resolution_nm, sensitivity or self.sensitivity)
        if resolution_nm < finest_nm:
            raise self._refuse(f"a span of {span_nm:g} nm needs a resolution of {finest_nm:g} nm or coarser")
        points = min(max(round(4 * span_nm / resolution_nm) + 1, 101), _MAX_POINTS)
        averages = self._whole("averages", averages, 1, 999)
        wanted = ((start_nm + stop_nm) / 2, span_nm, points, resolution_nm, level, averages)
        if wanted != self._applied:
            self._apply(*wanted)
        self._applied = None  # after any fault, set everything up again
        self._sweep_once(120 + 3e-3 * s_per_1000 * points * averages)
        with self._talking(":TRAC:Y? TRA"):
            metres = np.frombuffer(self.query_block(":FORM:DATA REAL,64;:TRAC:X? TRA"), "<f8")
            dbm = np.frombuffer(self.query_block(":TRAC:Y? TRA"), "<f8")
        if not metres.size == dbm.size == points:
            raise self._fault(f"the trace has {metres.size} wavelengths and {dbm.size} levels, not {points}")
        with np.errstate(all="ignore"):
            if not (np.ptp(np.diff(metres)) < resolution_nm * 1e-9 and dbm.min() >= -300 and dbm.max() < 100):
                raise self._fault("the trace is damaged")
        if dbm.max() > _SATURATED_DBM:
            raise self._fault(f"it is saturated, at {dbm.max():.0f} dBm; attenuate the light", BadReading)
        if max(abs(metres[0] * 1e9 - start_nm), abs(metres[-1] * 1e9 - stop_nm)) > 0.1:
            raise self._fault(f"the trace does not run from {start_nm:g} to {stop_nm:g} nm")
        self._applied = wanted
        return Spectrum(metres * 1e9, from_db(dbm), resolution_nm)

    def close(self) -> None:
        if self.link.connected and not self.link.framed:
            with suppress(LightloopError), self.link.exchange(1.0):
                self._send("CLOSE")  # gives the front panel back
        super().close()

    def _forget(self) -> None:
        self._applied = None

    def _check_settings(self, resolution_nm: float, sensitivity: str) -> tuple[int, float]:
        if resolution_nm not in RESOLUTIONS_NM:
            raise self._refuse(f"resolution_nm must be one of {RESOLUTIONS_NM}, not {resolution_nm}")
        return self._choose("the sensitivity", sensitivity, SENSITIVITIES)

    def _apply(self, centre_nm: float, span_nm: float, points: int, res_nm: float, level: int, averages: int) -> None:
        self._write(":ABOR;:INIT:SMOD 1;:UNIT:X 0;:SENS:CORR:RVEL:MED 1")
        self._write(f":SENS:SENS {_WORDS[level]};:SENS:WAV:CENT {centre_nm:.3f}NM;:SENS:WAV:SPAN {span_nm:.1f}NM")
        self._set(":SENS:BAND:RES", res_nm * 1e-9)
        self._set(":SENS:SWE:POIN", points)
        self._set(":SENS:AVER:COUN", averages)

    def _sweep_once(self, timeout_s: float) -> None:
        # A fixed trace would keep its old data, and levels follow the display. Both are a key press away.
        self._write(":TRAC:ACT TRA;:TRAC:ATTR:TRA WRIT;:DISP:TRAC:Y1:SPAC LOG;:DISP:TRAC:Y1:UNIT DBM")
        self._write("*CLS;:INIT", timeout_s=timeout_s)

        def finished() -> bool:  # bit 0 means finished here, not busy
            return self.parse(":STAT:OPER:EVEN?", int, timeout_s) & 1 == 1

        try:
            if not wait_until(self.clock, finished, timeout_s, 0.05):
                raise self._fault(f"the sweep did not finish within {timeout_s:.0f} s")
        except BaseException:
            with suppress(InstrumentError):
                self._write(":ABOR", timeout_s=2.0)
            raise

    def _log_in(self) -> None:
        if not self.link.framed:  # GPIB and VXI-11 have no login
            user, password = self._login
            try:
                self._send(f'OPEN "{user}"')
                for _ in range(100):  # past any old output
                    if "AUTHENTICATE" in self._read_line().upper():
                        break
                self.link.write(password.encode() + self.TERMINATOR, secret=True)
                if self._read_line().lower() != "ready":
                    raise ConnectionError
            except ConnectionError:
                reason = f"it refused {user}: the user or password is wrong, or another program is connected"
                raise self._fault(reason, LinkError) from None
        if not self._in_scpi:  # only once, or a reconnection would clear the cause of a timeout
            # Leaves the old AQ6317 command set. In SCPI it is a harmless error, hence *CLS.
            self._send("CFORM1", "*CLS")
            self._in_scpi = True

    def _error_in(self, reply: str) -> str:
        return " and ".join(text for bit, text in _ERROR_BITS.items() if int(reply) & bit)
