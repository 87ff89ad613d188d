"""IEEE 488.2 and SCPI syntax, from the instrument's side."""

import math
import re
from collections.abc import Callable

Argument = str | bytes  # bytes for a block
Unit = tuple[str, list[Argument]]

MAX_MESSAGE_BYTES = 300_000_000
_TOKEN = re.compile(rb"""[;,\n]|"[^"\n]*"|'[^'\n]*'|#[0-9]""")
_OPEN_QUOTE = re.compile(rb"[\"']")
_NUMBER = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:E[-+]?\d+)?)\s*([A-Z]*)")
_EXPONENTS = {"": 0, "T": 12, "G": 9, "MA": 6, "K": 3, "M": -3, "U": -6, "N": -9, "P": -12, "F": -15}
_TEXTS = {
    -102: "Syntax error",
    -104: "Data type error",
    -108: "Parameter not allowed",
    -109: "Missing parameter",
    -113: "Undefined header",
    -114: "Header suffix out of range",
    -131: "Invalid suffix",
    -141: "Invalid character data",
    -211: "Trigger ignored",
    -221: "Settings conflict",
    -222: "Data out of range",
    -223: "Too much data",
    -224: "Illegal parameter value",
    -241: "Hardware missing",
    -321: "Out of memory",
    -350: "Queue overflow",
    -410: "Query INTERRUPTED",
    -420: "Query UNTERMINATED",
    -440: "Query UNTERMINATED after indefinite response",
    0: "No error",
    41: "Waveform data is not valid",
}


class ScpiError(Exception):
    def __init__(self, code: int) -> None:
        super().__init__(describe(code))
        self.code = code


def describe(code: int) -> str:
    return f'{code},"{_TEXTS[code]}"'


def take_message(buffer: bytearray, whole: bool = False) -> list[Unit] | None:
    """Remove the first message from the buffer and split it, or give None if it is not all there.

    An indefinite block runs to the end of a `whole` buffer. Without such a mark, any newline ends it.
    """
    units: list[list[Argument]] = []
    fields: list[Argument] = []
    start = position = ends_block = 0
    while token := _TOKEN.search(buffer, position):
        mark, position = token[0], token.end()
        if mark[:1] in b"\"'":
            continue
        text = buffer[start : token.start()].decode("latin-1").strip()
        if mark[:1] == b"#":  # a block is taken by its count, since it may hold any byte
            first = position + int(mark[1:])
            if _OPEN_QUOTE.search(buffer, start, position):
                continue
            if mark == b"#0":
                position = len(buffer) - 1 if whole else buffer.find(b"\n", first)
            elif len(buffer) >= first and buffer[position:first].isdigit():
                position = first + int(buffer[position:first])
            else:
                continue
            if not first <= position <= len(buffer):
                return None
            unseparated = text and (
                fields or len(text.split()) > 1
            )  # only a header may stand before it without a comma
            fields += [text + "#" * bool(unseparated)] * bool(text) + [bytes(buffer[first:position])]
        elif text or (fields and b"," in (mark, buffer[start - 1 : start]) and start > ends_block):
            fields.append(text)
        ends_block = position if mark[:1] == b"#" else 0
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
    if not argument:
        raise ScpiError(-109)
    return argument


def quoted(argument: Argument) -> str:
    word = text(argument)
    if len(word) < 2 or word[0] not in "\"'" or word[-1] != word[0]:
        raise ScpiError(-104)
    return word[1:-1].replace(2 * word[0], word[0])


def number(argument: Argument, low: float = -math.inf, high: float = math.inf, unit: str = "") -> float:
    word = text(argument).upper()
    if word in ("MIN", "MINIMUM", "MAX", "MAXIMUM") and math.isfinite(high - low):
        return float(low if word[1] == "I" else high)
    if not (match := _NUMBER.fullmatch(word)):
        raise ScpiError(-104)
    prefix = "MA" if (match[2], unit) == ("MHZ", "HZ") else match[2].removesuffix(unit)
    if prefix not in _EXPONENTS:
        raise ScpiError(-131)
    value = float(f"{float(match[1]) * 10.0 ** _EXPONENTS[prefix]:.15g}")  # so that 600NM is within 600e-9
    if not (math.isfinite(value) and low <= value <= high):
        raise ScpiError(-222)
    return value


def integer(argument: Argument, low: float = 0, high: float = 2**40) -> int:
    return round(number(argument, low, high))


def flag(argument: Argument) -> int:
    return int(choice(argument, "OFF", "ON", "0", "1") in ("ON", "1"))


def one_of(*words: str) -> Callable[[Argument], str]:
    return lambda argument: choice(argument, *words)


def within(low: float, high: float, unit: str = "") -> Callable[[Argument], float]:
    return lambda argument: number(argument, low, high, unit)


def choice(argument: Argument, *words: str) -> str:
    """The short form of the word that was given."""
    for word in words:
        if text(argument).upper() in (short_form(word), word.upper()):
            return short_form(word)
    raise ScpiError(-141)


def block(data: bytes) -> bytes:
    return b"#%d%d%s" % (len(str(len(data))), len(data), data)
