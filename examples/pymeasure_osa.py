"""PyMeasure's AQ6370D as a bench's OSA. In lab.yaml, give it `driver: pymeasure_osa.py:PyMeasureOsa`."""

import numpy as np
from pymeasure.adapters import VISAAdapter
from pymeasure.instruments.yokogawa import AQ6370D

from lightloop.drivers import Adapter, Spectrum, wait_until


class PyMeasureOsa(Adapter):
    MODELS = ("AQ637",)
    TWIN = "aq6370"
    resolution_nm = 0.02

    def open(self):
        ends = {"read_termination": "\r\n", "write_termination": "\r\n"}
        osa = AQ6370D(VISAAdapter(self.address, self.visa_library, timeout=10_000, **ends))
        if self.address.upper().endswith("SOCKET"):
            osa.authenticate_ethernet("anonymous")
        return osa

    def sweep(self, start_nm, stop_nm):
        with self.device() as osa:
            osa.wavelength_start, osa.wavelength_stop = start_nm * 1e-9, stop_nm * 1e-9
            osa.resolution_bandwidth, osa.sweep_mode = 0.02e-9, "SINGLE"
            osa.sample_number = max(round(4 * (stop_nm - start_nm) / self.resolution_nm) + 1, 101)
            osa.initiate_sweep()
            if not wait_until(self.clock, lambda: osa.sweep_complete, 60, 0.2):  # on the bench's clock
                raise TimeoutError("the sweep did not finish")
            metres, dbm = np.array([osa.get_xdata(), osa.get_ydata()], float)  # raises if either is damaged
        return Spectrum(metres * 1e9, 10 ** (dbm / 10), self.resolution_nm)
