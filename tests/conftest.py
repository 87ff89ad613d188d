import copy
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml

from lightloop.app import jobs
from lightloop.drivers import WallClock
from lightloop.drivers.links import DirectHttp, DirectLink
from lightloop.lab import Lab
from lightloop.lab.config import STARTER
from lightloop.lab.twins import build_twins
from lightloop.procedures.conv_stack import ConvLayer, ConvStack
from lightloop.sims.clocks import ScaledClock, VirtualClock
from lightloop.sims.ports import StreamTwin
from lightloop.sims.servers import TwinServer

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


def chip_of(banks, rings, spacing_nm):
    """The changes for a chip of another size, with one input."""
    changes = {f"instruments.delay_{n}": None for n in range(3)}
    changes |= {f"instruments.delay_{n}": {"driver": "manual_delay", "travel_ps": 560} for n in range(banks)}
    changes["radar.banks"] = [
        {"evs_outputs": list(range(n * rings, (n + 1) * rings)), "delay_line": f"delay_{n}", "fixed_delay_ps": 200 * n}
        for n in range(banks)
    ]
    channels_nm = [round(1548 + spacing_nm * n, 2) for n in range(rings)]
    changes |= {"radar.channels_nm": channels_nm, "radar.inputs": [{"wavelength_nm": 1548, "awg_channel": 1}]}
    return changes | {"radar.layers.1": None, "instruments.evs.max_total_mw": 80 * banks * rings}


def lightloop(*arguments, cwd):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=300)


def result_of(*arguments, cwd):
    done = lightloop(*arguments, "--json", cwd=cwd)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@contextmanager
def served(folder, speed, changes=(), transport="socket"):
    """`lightloop sim serve` in another process, and a lab.yaml in `folder` with nothing changed but addresses."""
    command = [
        *COMMAND,
        "sim",
        "serve",
        "--speed",
        str(speed),
        "--transport",
        transport,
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


JOBS = {
    "calibrate": jobs.calibrate_rings,
    "curves": lambda lab: jobs.calibrate_rings(lab, method="curves"),
    "drift": jobs.calibrate_drift,
    "trim": lambda lab: jobs.verify_weights(lab, vectors=10, trim=True),
    "verify": lambda lab: jobs.verify_weights(lab, vectors=40),
    "acquire": lambda lab: jobs.acquire(
        lab, paper_stack(rng := np.random.default_rng(1)), rng.random((3, 2, 47)), pack=1
    ),
    "train": lambda lab: jobs.train(lab, method="paper", iterations=3, test_rows=30),
}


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
    @cache
    def by(method):
        path = write_lab(tmp_path_factory.mktemp(method))
        jobs.calibrate_rings(Lab(path), method=method)
        return path.parent

    return by


@pytest.fixture
def calibrated(calibrated_folder, tmp_path, request):
    """By the model, unless a test gives another method as an indirect parameter."""
    shutil.copytree(calibrated_folder(getattr(request, "param", "model")), tmp_path, dirs_exist_ok=True)
    return Lab(tmp_path / "lab.yaml")


class FastClock(ScaledClock):
    def every(self, seconds, action):
        return WallClock().every(seconds, action)


class Rig:
    """Both benches' twins in this process, for drivers and other clients to reach over any link."""

    def __init__(self, config, clock, stack, control_port=None):
        self.clock, self._stack = clock, stack
        # The process id goes into the serial numbers, so that test runs side by side claim different instruments.
        self.benches = {
            kind: build_twins(config, kind, 0, clock, control_port or os.getpid()) for kind in config.benches
        }
        self.radar = self.benches["radar"].physics
        self.twins = {name: twin for bench in self.benches.values() for name, twin in bench.twins.items()}

    def link(self, twin, transport="direct"):
        """A link, or an address, for a twin or its name."""
        twin = self.twins.get(twin, twin)
        if transport == "direct":
            return DirectLink(twin.connect) if isinstance(twin, StreamTwin) else DirectHttp(twin.request)
        if transport == "pty":
            return self._stack.enter_context(on_a_pty(twin.connect().feed))
        server = TwinServer()
        address = server.start(twin, transport)
        self._stack.callback(server.stop)
        return address

    def open(self, driver, twin, transport="direct", **options):
        instrument = driver(self.link(twin, transport), clock=self.clock, **options)
        self._stack.callback(instrument.close)
        return instrument

    def listen(self, name):
        """The list in which a SCPI twin's commands collect from now on."""
        twin, heard = self.twins[name], []
        run = twin.run
        twin.run = lambda header, arguments: heard.append((header, *arguments)) or run(header, arguments)
        return heard


@contextmanager
def on_a_pty(answer):
    """The name of a serial port, at whose other end `answer` takes bytes and gives bytes."""
    tty = pytest.importorskip("tty", reason="a POSIX terminal")
    ours, theirs = os.openpty()
    tty.setraw(theirs)

    def pump():
        with suppress(OSError):
            while data := os.read(ours, 4096):
                os.write(ours, answer(data))

    thread = threading.Thread(target=pump, daemon=True)
    thread.start()
    try:
        yield os.ttyname(theirs)
    finally:
        os.close(theirs)
        thread.join(5)
        os.close(ours)


@pytest.fixture
def make_rig(make_lab):
    with ExitStack() as stack:
        yield lambda changes=(), clock=None: Rig(make_lab(changes).config, clock or VirtualClock(), stack)


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture
def live_rig(make_rig):
    """For clients that wait in real time."""
    return make_rig(clock=FastClock(20))
