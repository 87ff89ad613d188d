import re
import subprocess
import sys

import pytest
from conftest import ROOT

from lightloop.lab import serve_twins
from lightloop.lab.config import LabConfig


@pytest.mark.parametrize("name", ["own_network.py", "own_procedure.py"])
def test_an_example_runs_to_a_finished_run(lab, name):
    subprocess.run([sys.executable, ROOT / "examples" / name], cwd=lab.path.parent, check=True)
    assert lab.runs.open().facts["status"] == "finished"


def python_of(*pages):
    text = "\n".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in pages)
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


@pytest.mark.parametrize("page", [path.name for path in sorted((ROOT / "docs").glob("*.md")) if python_of(path.name)])
def test_the_docs_python_runs(calibrated, page):
    with serve_twins(calibrated, speed=50) as served:
        at = {name: item["address"] for name, item in served["instruments"].items()}
        subprocess.run([sys.executable, "-c", f"{at = }\n{python_of(page)}"], cwd=calibrated.path.parent, check=True)


def test_the_docs_name_every_key_of_lab_yaml():
    text = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("lab-yaml.md", "twins.md"))
    schema = LabConfig.model_json_schema()
    keys = {key for model in [schema, *schema["$defs"].values()] for key in model["properties"]}
    assert not {key for key in keys if not re.search(rf"[`.]{key}[`.]", text)}
