"""The `instruments` section of lab.yaml."""

import re
from importlib.metadata import entry_points
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SecretStr,
    Tag,
    ValidationInfo,
    field_serializer,
    model_validator,
)
from pydantic_core import PydanticCustomError

from ..drivers.aq6370 import RESOLUTIONS_NM, SENSITIVITIES
from ..sims.settings import Section

SIM = "sim"
ENTRY_POINTS = "lightloop.drivers"
CLASS_PATH = r"^(.+\.py|\w+(\.\w+)*):\w+(\.\w+)*$"
SCPI_TWINS = ("m8195a", "m8194a", "infiniium", "aq6370")  # those that a user's own driver can borrow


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


def _twin_name(text: str) -> str:
    if text not in SCPI_TWINS and not re.match(CLASS_PATH, text):
        raise ValueError(f"must be one of {', '.join(SCPI_TWINS)}, or a class such as laser.py:LaserTwin")
    return text


class OwnConfig(Section):
    """A user's own driver. With a `bench`, it is an extra instrument there, and has no role."""

    driver: str
    address: Annotated[str, _like(r"\S.*", "the instrument's address")]
    visa_library: str = "@py"
    twin: Annotated[str, AfterValidator(_twin_name)] | None = None
    bench: Literal["radar", "frequency", "own"] | None = None
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _findable(cls, item: Any, info: ValidationInfo) -> Any:
        """Only a file that is being loaded has a context. A stored run's entry point may have gone since."""
        if info.context and not re.match(CLASS_PATH, driver := item["driver"]) and driver not in installed_drivers():
            known = ", ".join([*BUILT_IN, *installed_drivers()])
            message = f"must be one of {known}, or a class such as laser.py:Laser, not {driver[:60]}"
            raise PydanticCustomError("unknown_driver", "{message}", {"message": message})
        return item

    @field_serializer("options")
    def _without_secrets(self, options: dict[str, Any]) -> dict[str, Any]:
        return {key: "**********" if re.search("password|secret|token", key) else v for key, v in options.items()}


def installed_drivers() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINTS).names)


BuiltInConfig = (
    AwgConfig | ScopeConfig | Aq6370Config | WaveAnalyzerConfig | WaveShaperConfig | EvsConfig | Mdl002Config
)
LinkedConfig = BuiltInConfig | OwnConfig
BUILT_IN: dict[str, type[Section]] = {
    driver: model
    for model in (*get_args(BuiltInConfig), ManualDelayConfig)
    for driver in get_args(model.model_fields["driver"].annotation)
}


def _model_name(item: Any) -> str | None:
    driver = item.get("driver") if isinstance(item, dict) else getattr(item, "driver", None)
    return BUILT_IN.get(driver, OwnConfig).__name__ if isinstance(driver, str) else None


InstrumentConfig = Annotated[
    Annotated[AwgConfig, Tag("AwgConfig")]
    | Annotated[ScopeConfig, Tag("ScopeConfig")]
    | Annotated[Aq6370Config, Tag("Aq6370Config")]
    | Annotated[WaveAnalyzerConfig, Tag("WaveAnalyzerConfig")]
    | Annotated[WaveShaperConfig, Tag("WaveShaperConfig")]
    | Annotated[EvsConfig, Tag("EvsConfig")]
    | Annotated[Mdl002Config, Tag("Mdl002Config")]
    | Annotated[ManualDelayConfig, Tag("ManualDelayConfig")]
    | Annotated[OwnConfig, Tag("OwnConfig")],
    Discriminator(_model_name),
]
