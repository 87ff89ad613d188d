"""YAML as plain text values with their line numbers.

The schema decides what is a number, so `34e9` is one, and a chip called `007` or `no` keeps its name.
"""

from pathlib import Path
from typing import Any

import yaml

from ..drivers.errors import InputError

MAX_BYTES = 200_000
MAX_VALUES = 20_000  # with aliases expanded
MAX_DEPTH = 20


def read_yaml(path: Path) -> tuple[Any, dict[str, int]]:
    """The contents, and the line of each key, such as `radar.banks[0]`."""
    if not path.is_file():
        raise InputError(f"{path} does not exist; `lightloop init` writes one, and --lab names another")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    lines: dict[str, int] = {}
    values = 0

    def build(node: yaml.Node, key: str, depth: int) -> Any:
        nonlocal values
        values += 1
        if values > MAX_VALUES or depth > MAX_DEPTH:
            raise RecursionError
        lines.setdefault(key, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [build(item, f"{key}[{index}]", depth + 1) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return node.value
        mapping = {}
        for name, value in node.value:
            line = name.start_mark.line + 1
            if not isinstance(name, yaml.ScalarNode):
                raise InputError(f"{path}, line {line}: a key must be a plain word")
            if (inner := f"{key}.{name.value}".lstrip(".")) in lines:
                raise InputError(f"{path}, line {line}: {inner} is already given on line {lines[inner]}")
            lines[inner] = line
            if value.value != "":  # a key with nothing after it counts as absent
                mapping[name.value] = build(value, inner, depth + 1)
        return mapping

    try:
        root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path} must hold keys and values; `lightloop init` writes an example")
        return build(root, "", 0), lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        for number, text in enumerate(path.read_bytes().splitlines()[:line], 1):
            if "\xa0".encode() in text.partition(b"#")[0]:  # pasted from a web page, and invisible
                raise InputError(f"{path}, line {number}: it has a no-break space; type a plain one") from None
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path} is over the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels") from None
