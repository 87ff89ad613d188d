import json

import pytest
import yaml
from conftest import ROOT, write_lab
from jsonschema import Draft202012Validator

from lightloop.drivers import InputError
from lightloop.lab import Lab, write_starter
from lightloop.lab.schema import write_schema

TEC = {"driver": "tec.py:Tec", "address": "COM9", "bench": "radar", "twin": "a.b:Twin", "options": {"limit": [1, 2]}}


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    """Where a file is at fault, by the schema that the starter's comment names."""
    starter = write_starter(tmp_path_factory.mktemp("init"))
    name = starter.read_text(encoding="utf-8").splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    Draft202012Validator.check_schema(schema := json.loads((starter.parent / name).read_text(encoding="utf-8")))
    errors = Draft202012Validator(schema).iter_errors
    return lambda path: [error.json_path for error in errors(yaml.safe_load(path.read_text(encoding="utf-8")))]


def test_the_starter_and_released_files_pass(complaints):
    assert len(paths := [ROOT / "lab.yaml", *ROOT.glob("tests/stored/*/lab.yaml")]) >= 4
    assert [complaints(path) for path in paths] == [[]] * len(paths)


@pytest.mark.parametrize(
    "changes",
    [
        {"instruments.radar_awg.driver": "M8195A", "instruments.radar_osa.sensitivity": "HIGH1"},
        {"instruments.tec": TEC | {"address": "sim"}},
        {"radar": None, "frequency": None, "instruments": {"tec": TEC | {"address": "sim", "bench": "own"}}},
        {"simulation": {"radar": {"copy_of": "rings.json"}, "faults": [{"kind": "warm", "kelvin": 1}]}},
    ],
)
def test_what_loads_passes(complaints, tmp_path, changes):
    assert complaints(Lab(write_lab(tmp_path, changes)).path) == []


@pytest.mark.parametrize(
    ("changes", "where"),
    [
        ({"version": 2}, "version"),
        ({"instruments.scope.driver": "tektronix"}, "instruments.scope.driver"),
        ({"instruments.scope.driver": None}, "instruments.scope"),
        ({"instruments.evs.max_volt": 9}, "instruments.evs"),
        ({"instruments.evs.gain": None}, "instruments.evs"),
        ({"instruments.evs.gain": -4}, "instruments.evs.gain"),
        ({"instruments.radar_osa.resolution_nm": 0.03}, "instruments.radar_osa.resolution_nm"),
        ({"instruments.tec": TEC | {"bench": "optical"}}, "instruments.tec.bench"),
        ({"radar.chip.fsr_nm": "ten"}, "radar.chip.fsr_nm"),
        ({"radar.banks.1.evs_outputs.3": 64}, "radar.banks[1].evs_outputs[3]"),
        ({"simulation.faults": [{"kind": "fire"}]}, "simulation.faults[0].kind"),
    ],
)
def test_a_bad_file_gets_one_complaint_at_its_key(complaints, tmp_path, changes, where):
    path = write_lab(tmp_path, changes)
    assert complaints(path) == [f"$.{where}"]
    with pytest.raises(InputError):
        Lab(path)


def test_the_repositorys_own_schema_is_current(tmp_path):
    assert (ROOT / "lab.schema.json").read_text(encoding="utf-8") == write_schema(tmp_path).read_text(encoding="utf-8")
