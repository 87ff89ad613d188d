"""Procedures against `lightloop sim serve` in another process, through sockets, pyserial and HTTP."""

import json

import numpy as np
import pytest
import yaml
from conftest import lightloop, paper_stack, result_of, served, write_lab


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with served(tmp_path_factory.mktemp("served"), speed=300) as path:
        yield path.parent


def test_only_the_addresses_differ_and_they_are_ordinary(folder):
    instruments = result_of("check", cwd=folder)["instruments"]
    assert instruments["scope"]["address"].startswith("TCPIP::127.0.0.1::")
    assert instruments["evs"]["address"].startswith("socket://127.0.0.1:")
    assert instruments["filter_0"]["address"].startswith("http://127.0.0.1:")
    assert all(item["serial"].startswith("SIM-") for name, item in instruments.items() if name != "delay_0")


def test_the_radar_bench(folder, rng):
    assert result_of("calibrate", "rings", cwd=folder)["simulated"] is True
    assert result_of("weights", "verify", "--vectors", 20, cwd=folder)["true_accuracy_bits"] > 8
    paper_stack(rng).save(folder / "model.json")
    np.save(folder / "inputs.npy", rng.random((2, 2, 47)))
    assert result_of("acquire", "model.json", "inputs.npy", cwd=folder)["nrmse"] < 0.03
    assert (
        result_of("radar", "run", "--scenes", 2, "--echoes", 200, "--epochs", 1, "--transfer-epochs", 1, cwd=folder)[
            "passes"
        ]
        == 12
    )
    assert not (folder / "lightloop-data" / "twins").exists()


def test_the_frequency_bench(folder):
    result = result_of("train", "iris", "--method", "paper", "--iterations", 1, "--test-rows", 30, cwd=folder)
    assert (result["readings"], result["simulated"]) == (192 + 8, True)
    assert result["bench_seconds"] > 222 * 1.1


def test_an_absent_instrument_stops_the_run_and_no_twin_stands_in(folder, tmp_path):
    instruments = yaml.safe_load((folder / "lab.yaml").read_text())["instruments"]
    instruments["evs"]["address"] = str(tmp_path / "no-such-port") if tmp_path.root == "/" else "COM250"
    write_lab(tmp_path, {"instruments": instruments})
    failed = lightloop("calibrate", "rings", cwd=tmp_path)
    assert (failed.returncode, failed.stderr[:14]) == (1, "error: evs at ")
    report = json.loads(lightloop("check", "--json", cwd=tmp_path).stdout)
    assert [name for name, item in report["instruments"].items() if not item["ok"]] == ["evs"]
    assert result_of("calibrate", "rings", "--sim", cwd=tmp_path)["simulated"] is True
