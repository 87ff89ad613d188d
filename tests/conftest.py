import copy
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml

from lightloop.app import jobs
from lightloop.lab import Lab
from lightloop.lab.config import STARTER
from lightloop.procedures.conv_stack import ConvLayer, ConvStack

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "lightloop.app"]
_STARTER = yaml.safe_load(STARTER.read_text(encoding="utf-8"))


def write_lab(folder, changes=()):
    """The starter file, with `changes` such as {"radar.banks.0.fixed_delay_ps": 5}. None deletes a key."""
    config = copy.deepcopy(_STARTER)
    for key, value in dict(changes).items():
        *parents, last = (int(part) if part.isdigit() else part for part in key.split("."))
        section = config
        for part in parents:
            section = section[part] if isinstance(section, list) else section.setdefault(part, {})
        if value is None:
            del section[last]
        else:
            section[last] = value
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "lab.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / "lab.yaml"


def lightloop(*arguments, cwd):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=300)


def result_of(*arguments, cwd):
    done = lightloop(*arguments, "--json", cwd=cwd)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@contextmanager
def served(folder, speed, changes=()):
    """`lightloop sim serve` in another process, and a lab.yaml in `folder` with nothing changed but addresses."""
    command = [
        *COMMAND,
        "sim",
        "serve",
        "--speed",
        str(speed),
        "--json",
        "--lab",
        write_lab(folder / "server", changes),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            instruments = json.loads(server.stdout.readline())["instruments"]
            addresses = {f"instruments.{name}.address": item["address"] for name, item in instruments.items()}
            yield write_lab(folder, dict(changes) | addresses)
        finally:
            server.terminate()


def paper_stack(rng):
    return ConvStack([ConvLayer(rng.normal(size=(4, 2, 3)), stride=2), ConvLayer(rng.normal(size=(4, 4, 3)), stride=2)])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def make_lab(tmp_path):
    return lambda changes=(), **options: Lab(write_lab(tmp_path, changes), **options)


@pytest.fixture
def lab(make_lab):
    return make_lab()


@pytest.fixture(scope="session")
def calibrated_folder(tmp_path_factory):
    path = write_lab(tmp_path_factory.mktemp("calibrated"))
    jobs.calibrate_rings(Lab(path))
    return path.parent


@pytest.fixture
def calibrated(calibrated_folder, tmp_path):
    shutil.copytree(calibrated_folder, tmp_path, dirs_exist_ok=True)
    return Lab(tmp_path / "lab.yaml")
