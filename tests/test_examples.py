import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_an_example_runs_to_a_finished_run(lab, name):
    subprocess.run([sys.executable, ROOT / "examples" / name], cwd=lab.path.parent, check=True)
    assert lab.runs.open().facts["status"] == "finished"
