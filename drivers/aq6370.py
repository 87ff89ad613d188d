"""Yokogawa AQ6370 series optical spectrum analysers."""

import math
from contextlib import suppress

import numpy as np

from ..physics.units import from_db
from .clock import Clock, wait_until
from .data import Spectrum
from .errors import InstrumentError
from .links import StreamLink
from .scpi import ScpiInstrument

_STEP_NM = 0.005
_SWEEP_TIMEOUT_S = 120.0
_ERROR_BITS = 0b111100  # of *ESR?: query, device, execution and command errors


class AQ6370(ScpiInstrument):
    """Single sweeps at the finest resolution."""

    MODELS = ("AQ637",)
    ERROR_QUERY = "*ESR?"  # its error queue holds one bare number
    TERMINATOR = b"\r\n"
    timeout_s = 30.0  # queries can wait behind a sweep or the automatic zeroing
    resolution_nm = 0.02

    def __init__(
        self,
        link: str | StreamLink,
        *,
        user: str = "anonymous",
        password: str = " ",
        name: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._login, self._in_scpi = (user, password), False
        self._span_nm: tuple[float, float] | None = None
        super().__init__(link, name=name, clock=clock)

    def sweep(self, start_nm: float, stop_nm: float) -> Spectrum:
        """A sweep begun after this call."""
        if not 600 <= start_nm < stop_nm <= 1700:
            raise self._refuse(f"a sweep must ascend within 600 to 1700 nm, not {start_nm:g} to {stop_nm:g}")
        if self._span_nm != (start_nm, stop_nm):
            self._span_nm = None
            points = min(max(math.ceil((stop_nm - start_nm) / _STEP_NM) + 1, 101), 50_001)
            centre, span = (start_nm + stop_nm) / 2, stop_nm - start_nm
            self.write(f":SENS:WAV:CENT {centre:.3f}NM;:SENS:WAV:SPAN {span:.3f}NM;:SENS:SWE:POIN {points}")
            self._span_nm = (start_nm, stop_nm)
        self.write("*CLS;:INIT")
        # Bit 0 means finished here, not busy.
        if not wait_until(self.clock, lambda: self.parse(":STAT:OPER:EVEN?", int) & 1 == 1, _SWEEP_TIMEOUT_S, 0.05):
            self.write(":ABOR")
            raise self._fault(f"the sweep did not finish within {_SWEEP_TIMEOUT_S:g} s")
        with self._talking(":TRAC:Y? TRA"):
            metres = np.frombuffer(self.query_block(":TRAC:X? TRA"), "<f8")
            dbm = np.frombuffer(self.query_block(":TRAC:Y? TRA"), "<f8")
        if metres.size != dbm.size or metres.size < 2:
            raise self._fault(f"the trace has {metres.size} wavelengths and {dbm.size} levels")
        if max(abs(metres[0] * 1e9 - start_nm), abs(metres[-1] * 1e9 - stop_nm)) > 0.1:
            self._span_nm = None
            raise self._fault(f"the trace does not run from {start_nm:g} to {stop_nm:g} nm")
        return Spectrum(metres * 1e9, from_db(dbm), self.resolution_nm)

    def close(self) -> None:
        if self.link.raw_socket and self.link.connected:
            with suppress(InstrumentError):
                self._exchange("CLOSE", b"CLOSE", lambda: None)  # gives the front panel back
        super().close()

    def _greet(self) -> None:
        if self.link.raw_socket:  # GPIB and VXI-11 have no login
            user, password = self._login
            self.link.write(f'OPEN "{user}"\r\n'.encode())
            self._read_line()
            self.link.write(f"{password}\r\n".encode())
            if self._read_line().lower() != "ready":
                raise self._fault(f"the login of {user} was refused")
        if not self._in_scpi:  # only once, or a reconnection would clear the cause of a timeout
            # Leaves the old AQ6317 command set. In SCPI it is a harmless error, hence *CLS.
            self.link.write(b"CFORM1\r\n*CLS\r\n")
            self._in_scpi = True

    def _prepare(self) -> None:
        self.write(":ABOR;:INIT:SMOD 1;:UNIT:X 0;:SENS:CORR:RVEL:MED 1;:SENS:SENS NORM;:SENS:AVER:COUN 1")
        self.write(":TRAC:ACT TRA;:TRAC:ATTR:TRA WRIT;:DISP:TRAC:Y1:SPAC LOG;:DISP:TRAC:Y1:UNIT DBM")
        self.write(":FORM:DATA REAL,64")
        self.set_number(":SENS:BAND:RES", self.resolution_nm * 1e-9)

    def _read_error(self) -> str:
        status = int(self._read_line()) & _ERROR_BITS
        return f"event status {status}" if status else ""
