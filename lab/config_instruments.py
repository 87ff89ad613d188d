"""The `instruments` section of lab.yaml."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, SecretStr, model_validator

from ..drivers.aq6370 import RESOLUTIONS_NM, SENSITIVITIES
from ..sims.settings import Section

SIM = "sim"


def _like(pattern: str, examples: str) -> AfterValidator:
    def check(address: str) -> str:
        if address.lower() == SIM:
            return SIM
        if not re.fullmatch(pattern, address, re.IGNORECASE):
            raise ValueError(f"must be sim, or {examples}")
        return address

    return AfterValidator(check)


def _among(*options: object) -> AfterValidator:
    def check(value: object) -> object:
        if value not in options:
            raise ValueError(f"must be one of {', '.join(map(str, options))}")
        return value

    return AfterValidator(check)


def _class_in_file(text: str) -> str:
    if not re.fullmatch(r".+\.py:\w+", text):
        raise ValueError("must be a file and a class in it, such as board.py:MyFraming")
    return text


VisaAddress = Annotated[str, _like(r"(TCPIP|GPIB|USB)\d*::\S+", "a VISA resource such as TCPIP0::host::hislip0::INSTR")]
SerialAddress = Annotated[
    str, _like(r"COM\d+|/\S+|(socket|rfc2217)://\S+", "a serial port such as COM3, or socket://host:port")
]
HttpAddress = Annotated[str, _like(r"http://[^\s/@]+/?", "http://host or http://host:port")]


class _Visa(Section):
    address: VisaAddress
    visa_library: str = "@py"


class AwgConfig(_Visa):
    driver: Literal["m8195a", "m8194a"]


class ScopeConfig(_Visa):
    driver: Literal["infiniium"]


class Aq6370Config(_Visa):
    driver: Literal["aq6370"]
    user: str = Field("anonymous", pattern=r'^[^"\r\n]{1,11}$')
    password: SecretStr = Field(SecretStr(" "), max_length=11)
    resolution_nm: Annotated[float, _among(*RESOLUTIONS_NM)] = 0.02
    sensitivity: Annotated[str, AfterValidator(str.lower), _among(*SENSITIVITIES)] = "normal"


class WaveAnalyzerConfig(Section):
    driver: Literal["waveanalyzer"]
    address: HttpAddress
    port: Literal["Normal", "HighSens"] = "Normal"


class WaveShaperConfig(Section):
    driver: Literal["waveshaper"]
    address: HttpAddress
    port: int = Field(1, ge=1, le=16)
    settle_s: NonNegativeFloat = 1.0


class EvsConfig(Section):
    driver: Literal["evs"]
    address: SerialAddress
    gain: PositiveFloat
    load_ohms: PositiveFloat
    max_volts: PositiveFloat
    max_total_mw: PositiveFloat
    slew_v_per_s: PositiveFloat
    framing: Annotated[str, AfterValidator(_class_in_file)] | None = None

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.max_volts > 2.5 * self.gain:
            raise ValueError(f"max_volts must be at most {2.5 * self.gain:g}, which is 2.5 V times the gain")
        return self


class Mdl002Config(Section):
    driver: Literal["mdl002"]
    address: SerialAddress
    travel_ps: PositiveFloat


class ManualDelayConfig(Section):
    driver: Literal["manual_delay"]
    travel_ps: PositiveFloat


LinkedConfig = AwgConfig | ScopeConfig | Aq6370Config | WaveAnalyzerConfig | WaveShaperConfig | EvsConfig | Mdl002Config
InstrumentConfig = Annotated[LinkedConfig | ManualDelayConfig, Field(discriminator="driver")]
