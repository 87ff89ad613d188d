"""A temperature controller under the chip, with its twin. docs/extending.md has its entry in lab.yaml."""

from lightloop.drivers import LimitError, ScpiInstrument
from lightloop.sims.own import OwnTwin
from lightloop.sims.scpi_syntax import flag, within


class TecTwin(OwnTwin):
    MODEL = "TEC5"

    def commands(self):
        self.setting(":SOURce:TEMPerature", "celsius", 25.0, within(10, 60))
        self.setting(":OUTPut[:STATe]", "on", 0, flag)
        self.on(":MEASure:TEMPerature?", lambda: 25 + self.bench.chip.stage_k + self.noise(0.001))

    def after_message(self):
        self.bench.chip.stage_k = (self.values["celsius"] - 25) * self.values["on"]


class Tec(ScpiInstrument):
    MODELS = ("TEC5",)
    TWIN = TecTwin

    def __init__(self, link, *, max_celsius: float = 40, **common):
        self.max_celsius = max_celsius
        super().__init__(link, **common)

    def set_celsius(self, celsius):
        if not 10 <= celsius <= self.max_celsius:
            raise LimitError(f"{self.name}: {celsius:g} °C is outside 10 to {self.max_celsius:g}")
        self.set_number(":SOUR:TEMP", celsius)
        self.write(":OUTP ON")
        self.clock.sleep(30)

    def celsius(self):
        return self.parse(":MEAS:TEMP?", float)

    def make_safe(self):
        self.write(":OUTP OFF")

    def self_test(self):
        yield f"reads {self.celsius():.2f} °C"
