"""Imports run down the layers only, and procedures never see a twin."""

import ast
from importlib.util import resolve_name

import pytest
from conftest import ROOT

LAYERS = ["app", "procedures", "calibration", "lab", "sims", "drivers", "firmware", "physics"]
ALSO_BARRED = {"sims": ["drivers"], "drivers": ["firmware"], "procedures": ["sims"], "calibration": ["sims"]}
HIDDEN = {"twin", "twins", "simulated", "simulation", "true_weights", "control", "_station"}


def breaches(folders, source):
    layer, found = folders[0], []
    barred = LAYERS[: LAYERS.index(layer)] + ALSO_BARRED.get(layer, [])
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), ".".join(["lightloop", *folders]))
            names = [f"{module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute):
            names = [node.attr]
        for name in names:
            parts = name.split(".")
            blind = layer in ("procedures", "calibration", "drivers")
            if (parts[0] == "lightloop" and set(parts[1:2]) & set(barred)) or (blind and HIDDEN & set(parts)):
                found.append(name)
    return found


@pytest.mark.parametrize("layer", LAYERS)
def test_each_layer_keeps_the_rules(layer):
    files = list((ROOT / layer).rglob("*.py"))
    assert files
    for path in files:
        assert not breaches(path.relative_to(ROOT).parts[:-1], path.read_text(encoding="utf-8")), path


@pytest.mark.parametrize(
    ("folders", "source"),
    [
        (["drivers", "links"], "from ...sims import ports"),
        (["sims"], "from .. import drivers"),
        (["physics"], "import lightloop.lab"),
        (["calibration"], "def f():\n from ..sims.chip import Chip"),
        (["procedures"], "bench.twin"),
        (["procedures"], "from ..lab.twins import build_twins"),
    ],
)
def test_a_planted_breach_is_found(folders, source):
    assert breaches(folders, source)
