"""IEEE 488.2 and SCPI syntax, from the instrument's side."""

import math
import re

Argument = str | bytes  # bytes for a block
Unit = tuple[str, list[Argument]]

_TOKEN = re.compile(rb'[;,\n]|"[^"\n]*"|#[1-9]')
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?)\s*(?:([GMKUNP]?)(HZ|V|S|M))?")
_PREFIX = {"": 1.0, "G": 1e9, "K": 1e3, "M": 1e-3, "U": 1e-6, "N": 1e-9, "P": 1e-12}
_TEXTS = {
    -104: "Data type error",
    -108: "Parameter not allowed",
    -109: "Missing parameter",
    -113: "Undefined header",
    -114: "Header suffix out of range",
    -141: "Invalid character data",
    -161: "Invalid block data",
    -221: "Settings conflict",
    -222: "Data out of range",
    -223: "Too much data",
    -350: "Queue overflow",
    0: "No error",
    41: "Waveform data is not valid",
}


class ScpiError(Exception):
    def __init__(self, code: int) -> None:
        super().__init__(describe(code))
        self.code = code


def describe(code: int) -> str:
    return f'{code},"{_TEXTS[code]}"'


def take_message(buffer: bytearray) -> list[Unit] | None:
    """Remove the first message from the buffer and split it, or give None if it is not all there."""
    units: list[list[Argument]] = []
    fields: list[Argument] = []
    start = position = 0
    while token := _TOKEN.search(buffer, position):
        mark, position = token[0], token.end()
        if mark[:1] == b'"':
            continue
        text = buffer[start : token.start()].decode("latin-1").strip()
        if mark[:1] == b"#":  # a block is taken by its count, since it may hold any byte
            first = position + int(mark[1:])
            if len(buffer) < first:
                return None
            if not buffer[position:first].isdigit():
                continue
            position = first + int(buffer[position:first])
            if len(buffer) < position:
                return None
            fields += [text] * bool(text) + [bytes(buffer[first:position])]
        elif text:
            fields.append(text)
        start = position
        if mark in (b";", b"\n") and fields:
            units.append(fields)
            fields = []
        if mark == b"\n":
            del buffer[:position]
            return [_unit(unit) for unit in units]
    return None


def _unit(fields: list[Argument]) -> Unit:
    if isinstance(fields[0], bytes):
        return "", fields
    header, *first = fields[0].split(None, 1)
    return header.upper(), [*first, *fields[1:]]


def short_form(word: str) -> str:
    return re.sub("[a-z]", "", word)


def header_pattern(spec: str) -> re.Pattern[str]:
    """Compile a manual's `:TRACe#:DATA[:BLOCk]?`, in which `#` is a numeric suffix."""
    pattern = re.sub(
        r"[A-Za-z0-9]+|.",
        lambda part: (
            f"(?:{short_form(part[0])}|{part[0].upper()})"
            if part[0].isalnum()
            else {"[": "(?:", "]": ")?", "#": r"(\d{0,9})"}.get(part[0], re.escape(part[0]))
        ),
        spec,
    )
    return re.compile(pattern)


def text(argument: Argument) -> str:
    if isinstance(argument, bytes):
        raise ScpiError(-104)
    return argument


def number(argument: Argument, low: float = -math.inf, high: float = math.inf) -> float:
    word = text(argument).upper()
    if word in ("MIN", "MINIMUM", "MAX", "MAXIMUM") and math.isfinite(high - low):
        return low if word[1] == "I" else high
    if not (match := _NUMBER.fullmatch(word)):
        raise ScpiError(-104)
    value = float(match[1]) * (1e6 if match.group(2, 3) == ("M", "HZ") else _PREFIX[match[2] or ""])
    if not (math.isfinite(value) and low <= value <= high):
        raise ScpiError(-222)
    return value


def integer(argument: Argument, low: float = 0, high: float = 2**40) -> int:
    return round(number(argument, low, high))


def flag(argument: Argument) -> int:
    return int(choice(argument, "OFF", "ON", "0", "1") in ("ON", "1"))


def choice(argument: Argument, *words: str) -> str:
    """The short form of the word that was given."""
    for word in words:
        if text(argument).upper() in (short_form(word), word.upper()):
            return short_form(word)
    raise ScpiError(-141)


def block(data: bytes) -> bytes:
    return b"#%d%d%s" % (len(str(len(data))), len(data), data)
