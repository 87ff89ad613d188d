"""Units are in names: `delay_ps` is a delay in ps."""

from collections.abc import Container

_UNITS = {unit.lower(): unit for unit in ("V", "mV", "Vpp", "A", "mA", "nA", "W", "mW", "nW", "dB", "dBm", "K")}
_UNITS |= {unit.lower(): unit for unit in ("Hz", "kHz", "MHz", "GHz", "THz", "s", "ms", "ns", "ps", "fs", "rad")}
_UNITS |= {unit: unit for unit in ("m", "mm", "nm", "pm", "bits")}
_UNITS |= {"uv": "µV", "ua": "µA", "uw": "µW", "us": "µs", "um": "µm", "deg": "°", "degc": "°C", "ohms": "Ω"}
_UNITS |= {"volts": "V", "seconds": "s", "percent": "%"}


def quantity_and_unit(name: str) -> tuple[str, str]:
    words = name.split("_")
    if name == "volts":
        return "voltage", "V"
    if len(words) > 3 and words[-2] == "per" and {words[-3], words[-1]} <= _UNITS.keys():
        return " ".join(words[:-3]), f"{_UNITS[words[-3]]}/{_UNITS[words[-1]]}"
    if len(words) > 1 and words[-1] in _UNITS and words[-2] != "per":
        return " ".join(words[:-1]), _UNITS[words[-1]]
    return " ".join(words), ""


def axis_label(name: str) -> str:
    quantity, unit = quantity_and_unit(name)
    return quantity[:1].upper() + quantity[1:] + (f" ({unit})" if unit else "")


def unused(name: str, taken: Container[str]) -> str:
    """The name, or if that is taken one with the same unit."""
    found, count = name, 1
    while found in taken:
        found, count = f"read{count if count > 1 else ''}_{name}", count + 1
    return found
