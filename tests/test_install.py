import os
import shutil
import subprocess
import sys
import sysconfig

from conftest import ROOT


def test_the_wheel_works_away_from_the_checkout_and_beside_a_users_own_modules(tmp_path):
    source, site, work = (tmp_path / name for name in ("source", "site", "work"))
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build", "lightloop-*")
    )
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", site, source], check=True)
    assert (site / "lightloop" / "drivers" / "py.typed").is_file()

    work.mkdir()
    for name in ("drivers", "calibration", "lab"):
        (work / f"{name}.py").write_text("raise SystemExit('shadowed')")
    # Without `site`, the editable install is not found, and only the wheel's copy can run.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    for arguments in (["init"], ["calibrate", "rings"], ["report", "--out", "report.html"]):
        subprocess.run([sys.executable, "-S", "-m", "lightloop.app", *arguments], cwd=work, env=environment, check=True)
    assert "data:image/png" in (work / "report.html").read_text(encoding="utf-8")
