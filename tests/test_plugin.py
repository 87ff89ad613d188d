"""The pytest plugin, as a user's project meets it. Hardware here is twins on loopback."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
import yaml
from conftest import ROOT, write_lab

from lightloop.lab import Lab, serve_twins

EXAMPLES = ROOT / "examples" / "ci"
PROBES = """
import numpy as np, pytest
from lightloop.lab import Request

def addresses(lab):
    with lab.radar() as bench, lab.record(bench, "probe", 0):
        return {item["address"] for item in bench.identities().values()}

def test_twins(lab):
    assert not any("127.0.0.1" in address for address in addresses(lab))

def test_their_file(lab):
    assert lab.config.retry_for_s == 99

@pytest.mark.lightloop_hardware
def test_hardware(lab):
    assert "sim" not in addresses(lab)
    with lab.rehearsal() as twins:
        assert "sim" in addresses(twins)

@pytest.mark.lightloop_hardware
def test_other_bench(lab):
    with lab.frequency():
        pass

@pytest.mark.lightloop_sim(seed=4)
def test_own_seed(lab):
    with lab.radar() as bench:
        assert bench.evs.identity.serial.startswith("SIM-4-")

def test_common_seed(lab):
    with lab.radar() as bench:
        assert bench.evs.identity.serial.startswith("SIM-7-")

@pytest.mark.lightloop_fault("late", instrument="scop")
def test_misspelt_fault(lab):
    pass

def test_operator(lab):
    # Served twins do as they are asked themselves, so this calls what a real bench would.
    with pytest.raises(pytest.fail.Exception, match="run pytest with -s: Move it"):
        lab._handlers["monitor"](Request("monitor", {}, "Move it."))

def test_hold(lab):
    with lab.radar() as bench:
        bench.heat(np.ones((3, 4)))
        bench.hold()
"""


def run_pytest(folder, *options):
    (folder / "pytest.ini").touch()
    command = [sys.executable, "-m", "pytest", "-v", f"--basetemp={folder / 'temporary'}", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=300)


def outcomes(done):
    return dict(re.findall(r"^\S+::test_(\w+) ([A-Z]+)", done.stdout, re.MULTILINE))


def those(done, outcome):
    return {name for name, found in outcomes(done).items() if found == outcome}


@pytest.fixture
def hardware(tmp_path):
    """A project whose radar bench is real, and whose frequency bench is not."""
    changes = {"retry_for_s": 99, "simulation.noise": False}
    with serve_twins(Lab(write_lab(tmp_path, changes)), speed=2000) as served:
        names = Lab(tmp_path / "lab.yaml").config.addresses_of("radar")
        at = {f"instruments.{name}.address": served["instruments"][name]["address"] for name in names}
        yield Lab(write_lab(tmp_path, changes | at))


def test_the_example_suite_passes_as_its_workflow_runs_it(tmp_path):
    shutil.copy(EXAMPLES / "test_bench.py", tmp_path)
    command = yaml.safe_load((EXAMPLES / "workflow.yml").read_text())["jobs"]["twins"]["steps"][-1]["run"]
    done = run_pytest(tmp_path, *shlex.split(command.replace("${{ matrix.seed }}", "1"))[1:])
    assert (len(those(done, "PASSED")), those(done, "SKIPPED")) == (5, {"the_monitor_fibre_is_coupled"}), done.stdout
    assert done.returncode == 0


def test_without_the_option_real_addresses_get_twins(hardware, tmp_path):
    (tmp_path / "test_probes.py").write_text(PROBES)
    done = run_pytest(tmp_path, "--lightloop-seed=7")
    assert those(done, "PASSED") == {"twins", "their_file", "own_seed", "common_seed", "operator", "hold"}, done.stdout
    assert (those(done, "SKIPPED"), those(done, "ERROR")) == ({"hardware", "other_bench"}, {"misspelt_fault"})
    assert "can have late on scop" in done.stdout
    assert not hardware.data_dir.exists()


def test_with_the_option_the_same_tests_reach_hardware_and_leave_it_safe(hardware, calibrated_folder, tmp_path):
    shutil.copytree(calibrated_folder("model") / "lightloop-data" / "calibrations", hardware.data_dir / "calibrations")
    before = sorted(hardware.data_dir.rglob("*"))
    shutil.copy(EXAMPLES / "test_bench.py", tmp_path)
    (tmp_path / "test_probes.py").write_text(PROBES)
    done = run_pytest(tmp_path, "--lightloop-hardware")
    assert those(done, "FAILED") == {"twins", "common_seed"}, done.stdout
    assert {"hardware", "hold", "the_monitor_fibre_is_coupled", "the_weights_are_good_to_seven_bits"} < those(
        done, "PASSED"
    )
    assert {"other_bench", "own_seed", "misspelt_fault", "a_dead_heater_is_noticed"} < those(done, "SKIPPED")
    assert sorted(hardware.data_dir.rglob("*")) == before
    with closing(hardware.connect("radar", ["evs"])) as station:
        assert not station.instruments["evs"].volts().any()


@pytest.mark.parametrize(("options", "message"), [([], "every address in .* is sim"), (["-n2"], "leave out -n")])
def test_the_option_is_refused_where_it_cannot_mean_hardware(tmp_path, options, message):
    write_lab(tmp_path / "elsewhere")
    done = run_pytest(tmp_path, "--lightloop-hardware", "--lightloop-lab=elsewhere/lab.yaml", *options)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert re.search(message, done.stderr)


def test_an_unrelated_project_loads_nothing_more_and_keeps_its_markers(tmp_path):
    (tmp_path / "test_other.py").write_text("""
import sys, pytest

@pytest.mark.hardware
def test_other():
    ours = {name for name in sys.modules if name.startswith("lightloop.")}
    assert ours == {"lightloop.app", "lightloop.app.pytest_plugin"}
    assert not {"numpy", "pydantic", "yaml", "typer"} & set(sys.modules)
""")
    done = run_pytest(tmp_path)
    assert outcomes(done) == {"other": "PASSED"}, done.stdout
