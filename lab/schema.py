"""lab.yaml's JSON schema, for editors. It has the keys, types and ranges; the rules across keys are checked on load."""

import json
from pathlib import Path
from typing import Any

from ..drivers.aq6370 import RESOLUTIONS_NM, SENSITIVITIES
from .codec import write_whole
from .config import VERSION, LabConfig
from .config_instruments import BUILT_IN, CLASS_PATH, Aq6370Config, OwnConfig, installed_drivers

SCHEMA_FILE = "lab.schema.json"


def lab_schema() -> dict[str, Any]:
    schema = LabConfig.model_json_schema()
    models, top = schema["$defs"], schema["properties"]
    top["version"]["const"] = VERSION
    for kind in ("radar", "frequency"):  # as `anyOf` with null, a fault in one key would be the whole section's
        top[kind] = top[kind]["anyOf"][0]
    osa = models[Aq6370Config.__name__]["properties"]
    osa["resolution_nm"]["enum"] = list(RESOLUTIONS_NM)
    osa["sensitivity"]["anyOf"] = [{"enum": list(SENSITIVITIES)}, {"pattern": _any_case(*SENSITIVITIES)}]

    def when(driver: dict[str, Any], model: type) -> dict[str, Any]:
        models[model.__name__]["properties"]["driver"] = {"type": "string"}
        chosen = {"required": ["driver"], "properties": {"driver": driver}}
        return {"if": chosen, "then": {"$ref": f"#/$defs/{model.__name__}"}}

    # With `oneOf`, an editor would complain of every model that an instrument is not.
    own = [{"pattern": CLASS_PATH}, *({"const": name} for name in installed_drivers())]
    cases = [when({"pattern": _any_case(driver)}, model) for driver, model in BUILT_IN.items()]
    drivers = [{"enum": list(BUILT_IN)}, {"pattern": _any_case(*BUILT_IN)}, *own]
    top["instruments"]["additionalProperties"] = {
        "type": "object",
        "required": ["driver"],
        "properties": {"driver": {"type": "string", "anyOf": drivers}},
        "allOf": [*cases, when({"anyOf": own}, OwnConfig)],
    }
    on_own = {"required": ["bench"], "properties": {"bench": {"const": "own"}}}
    either: list[Any] = [{"required": ["radar"]}, {"required": ["frequency"]}]
    either.append({"properties": {"instruments": {"minProperties": 1, "additionalProperties": on_own}}})
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "lab.yaml", "anyOf": either}


def write_schema(folder: str | Path = ".") -> Path:
    """Write it beside a lab.yaml, in place of an older one."""
    write_whole(path := Path(folder) / SCHEMA_FILE, json.dumps(lab_schema(), indent=1) + "\n")
    return path


def _any_case(*words: str) -> str:
    """JSON schema's patterns take no flags."""
    spelt = ("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in words)
    return f"^({'|'.join(spelt)})$"
