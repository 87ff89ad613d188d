import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray
from conftest import ROOT, result_of
from scipy.io import loadmat

from lightloop.app import Lab, export_run, run_procedure, sweep
from lightloop.drivers import InputError, Spectrum
from lightloop.lab import Result

pytestmark = pytest.mark.filterwarnings("ignore:The .float_precision")  # older pandas needs it


def table(path):
    frame = pd.read_csv(path, float_precision="round_trip", keep_default_na=False, na_values=["nan"])
    return frame.map(lambda cell: cell.removeprefix("'") if isinstance(cell, str) else cell)


def assert_reloads_exactly(run, folder, readings=False):
    data = run.readings() if readings else run.dataset()
    (netcdf,), (matlab,), tables = (
        export_run(run, folder / f"out.{ending}", readings=readings, force=True) for ending in ("nc", "mat", "csv")
    )
    again, cells, frames = xarray.load_dataset(netcdf), loadmat(matlab), [table(path) for path in tables[:-1]]
    assert again.equals(data)
    assert (again.simulated, again.run, json.loads(again.summary)) == (1, run.id, run.facts.get("summary", {}))
    assert cells["about"]["simulated"].item() == 1
    assert all(frame["simulated"].all() for frame in frames)
    assert dict(table(tables[-1]).values)["run"] == run.id
    for name, item in data.variables.items():
        text = item.dtype.kind in "UO"
        assert text or again[name].dtype == item.dtype
        found = cells[name.replace(" ", "_")]
        found = np.array(["".join(cell) for cell in found.flat]) if text else found
        np.testing.assert_array_equal(found.reshape(item.shape), item.values, name)
        parts = {"_real": item.real, "_imag": item.imag} if item.dtype.kind == "c" else {"": item}
        for part, wanted in parts.items():
            frame = next(frame for frame in frames if name + part in frame)
            at = {dim: frame[dim].to_numpy() for dim in item.dims}
            at = {dim: data.indexes[dim].get_indexer(each) if dim in data.indexes else each for dim, each in at.items()}
            assert len(frame) >= item.size
            np.testing.assert_array_equal(frame[name + part].to_numpy(), wanted.values[tuple(at.values())], name)


def test_every_type_reloads_exactly_and_no_text_becomes_a_formula(lab, tmp_path, rng):
    texts = np.array(["=1+1", "'quoted", "-2", ' @x,"y"\nz', "", "µ😀 "])
    arrays = {
        "note": (("row",), texts),
        "lit": (("row", "column"), rng.random((6, 2)) > 0.5),
        "field": (("column", "row"), rng.normal(size=(2, 6)) + 1j * rng.normal(size=(2, 6))),
        "single": (("row",), rng.random(6).astype(np.float32)),
        "count": (("other",), np.array([2**62 + 1, -3])),
        "edge": (("edges",), np.array([np.nan, np.inf, -np.inf, 5e-324, 0.1 + 0.2])),
        "gain_db": ((), np.array(1.5)),
    }
    run = run_procedure(lab, lambda run, bench: Result({"best": "=cmd"}, arrays))
    assert_reloads_exactly(run, tmp_path)
    cells = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)["note"]
    assert not cells.str.match(r"\s*[-=+@]").any()


def test_an_interrupted_sweep_and_its_steps_reload_exactly(lab, tmp_path, rng):
    def measure(bench, mode, heater_v):
        if (mode, heater_v) == ("b", 0.2):
            raise KeyboardInterrupt
        return {"": Spectrum(np.linspace(1550, 1551, 7), rng.random(7), 0.01), "lit": True}

    with pytest.raises(KeyboardInterrupt):
        sweep(lab, measure, mode=["a", "b"], heater_v=[0.1, 0.2, 0.3])
    for readings in (True, False):
        assert_reloads_exactly(lab.runs.open(), tmp_path, readings)
    assert table(tmp_path / "out.csv")["power_mw"].isna().sum() == 2 * 7
    assert xarray.load_dataset(tmp_path / "out.nc")["power_mw"].units == "mW"


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_released_runs_export(tmp_path, version):
    shutil.copytree(ROOT / "tests" / "stored" / version, tmp_path, dirs_exist_ok=True)
    for readings in (False, True):
        assert_reloads_exactly(Lab(tmp_path / "lab.yaml").runs.open(), tmp_path, readings)


def test_names_that_a_format_forbids_are_mended_and_stay_apart(lab, tmp_path):
    arrays = {name: (("../x",), np.array([n])) for n, name in enumerate(["a/b", "a_b", "=1", "about", "simulated"])}
    run = run_procedure(lab, lambda run, bench: Result({}, arrays))
    cells = loadmat(*export_run(run, format="mat"))
    assert [cells[name].item() for name in ("a_b_2", "a_b", "x_1", "about_2")] == [0, 1, 2, 3]
    data = xarray.load_dataset(*export_run(run))
    assert [data[name].item() for name in ("a_b_2", "a_b", "_1")] == [0, 1, 2]
    frame = pd.read_csv(export_run(run, format="csv")[0])
    assert [frame[name].item() for name in ("'=1", "read_simulated", "simulated")] == [2, 4, True]


def test_nothing_is_replaced_unasked(lab, tmp_path):
    run = run_procedure(lab, lambda run, bench: None)
    assert_reloads_exactly(run, tmp_path / "empty")
    (mine := tmp_path / "new" / "out-about.csv").parent.mkdir()
    mine.write_text("mine")
    with pytest.raises(InputError, match=r"out-about\.csv exists already"):
        export_run(run, mine.with_name("out.csv"))
    assert [path.read_text() for path in mine.parent.iterdir()] == ["mine"]
    with pytest.raises(InputError, match=r"must end in \.mat"):
        export_run(run, "x.csv", format="mat")
    with pytest.raises(InputError, match="not excel"):
        export_run(run, format="excel")
    assert (
        str(mine)
        in result_of("runs", "export", "last", "--out", mine.with_name("out.csv"), "--force", cwd=tmp_path)["files"]
    )
    assert run.id in mine.read_text()


def test_any_kind_of_float_is_a_plain_number_in_csv(lab, tmp_path):
    run = run_procedure(lab, lambda run, bench: {"long": np.array([1.5, 2], np.longdouble)})
    assert pd.read_csv(export_run(run, tmp_path / "out.csv")[0])["long"].tolist() == [1.5, 2]
