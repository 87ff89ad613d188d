"""A user's table, as people save it."""

import numpy as np
import pytest

from lightloop.app import jobs
from lightloop.app.train_tables import as_records
from lightloop.app.train_task import name_data
from lightloop.drivers import InputError
from lightloop.procedures.datasets import split_table
from lightloop.procedures.train_baselines import torch_predictions
from lightloop.procedures.train_table import Column, labelled, unlabelled

CLEAN = "size,kind,colour,mass\n" + "".join(
    f"{n}.5,{'ab'[n % 2]},{('red', 'blue', 'green')[n % 3]},{100 + n}\n" for n in range(12)
)
FEATURES = [[n + 0.5, n % 3 == 2, n % 3 == 0, 100 + n] for n in range(12)]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "rows.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return as_records(path)

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n\r\n"),
        "\ufeffMy birds,,,\nExported,2024\n,,,\n" + CLEAN,
        CLEAN.replace("2.5,a,green", "2.5, A ,GREEN").replace("kind", "Kind"),
        CLEAN.replace("mass\n", "mass\nmm,,,g\n"),
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    ],
    ids=["clean", "decimal commas", "tabs", "titles", "case", "units", "row numbers"],
)
def test_every_way_of_saving_gives_the_same_table(saved, text):
    table = labelled(saved(text), "kind")
    assert table.features.tolist() == FEATURES
    assert table.labels.tolist() == [0, 1] * 6
    assert table.columns == (Column("size"), Column("colour", ("blue", "green", "red")), Column("mass"))


def test_a_table_with_no_header_loses_no_row(saved):
    assert labelled(saved(CLEAN.partition("\n")[2]), "2").features.tolist() == FEATURES


@pytest.mark.parametrize(
    ("text", "label", "message"),
    [
        (CLEAN, None, "which column is the label"),
        (CLEAN, "sort", "0 columns named sort"),
        (CLEAN, "mass", "each class needs 5 rows"),
        (CLEAN.replace("0.5,a,red,100", "NA,a,red,"), "kind", "line 2: size is missing.*--drop-incomplete"),
        (CLEAN.replace("3.5", "about 3"), "kind", "line 5: 'about 3' is not a plain number"),
        (CLEAN.replace("3.5", "1e999"), "kind", "line 5: '1e999'"),
        (CLEAN.replace(".5", ".5 mm"), "kind", "with no unit"),
        (CLEAN.replace(",103", ',"1,030"'), "kind", "line 5: the comma in 1,030"),
        (CLEAN.replace("3.5", '"3,5"'), "kind", "line 5: 3,5 has a comma"),
        (CLEAN.replace(",103", ",103,7"), "kind", "line 5: it has 5 columns"),
        (CLEAN.replace("mass", "Size"), "kind", "two columns named 'size'"),
        (CLEAN.replace("green", "grün").encode("latin-1"), "kind", "line 4: it is not UTF-8"),
        ("size,kind\n", "kind", "no rows of data"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_doubtful_table_is_refused_with_its_cause(saved, text, label, message):
    with pytest.raises(InputError, match=message):
        labelled(saved(text), label)


def test_incomplete_rows_are_dropped_only_when_asked_and_counted(saved):
    table = labelled(saved(CLEAN.replace("0.5,a,red,100", ",a,red,")), "kind", ["colour"], drop_incomplete=True)
    assert (table.dropped, table.features.tolist()) == (1, [[row[0], row[3]] for row in FEATURES[1:]])


def test_new_rows_are_matched_by_name(saved):
    table = labelled(saved(CLEAN), "kind")
    features, labels = unlabelled(saved("MASS;note;colour;size\n7;x;Red;1,5\n"), table.columns, table.label)
    assert (features.tolist(), labels) == ([[1.5, 0, 1, 7]], None)
    with pytest.raises(InputError, match="line 2: colour must be one of blue, green, red, not 'pink'"):
        unlabelled(saved("mass,colour,size\n7,pink,1\n"), table.columns, table.label)
    with pytest.raises(InputError, match="0 columns named size"):
        unlabelled(saved("mass,colour\n7,red\n"), table.columns, table.label)


@pytest.mark.parametrize("extended", [False, True])
def test_test_rows_are_real_and_have_no_part_in_training(rng, extended):
    values = rng.normal(size=80)
    table = labelled(as_records({"x": values, "label": ["a"] * 60 + ["b"] * 20}), None)
    data = split_table(table, extended, np.random.default_rng(0))
    held = np.isin(values, data.test)
    assert (held[:60].sum(), held[60:].sum(), np.bincount(data.test_set(4)[1]).tolist()) == (12, 4, [3, 1])
    table.features[held] += 1000
    assert np.array_equal(split_table(table, extended, np.random.default_rng(0)).training, data.training)


@pytest.mark.parametrize("rows", [{"mass": {0: 145, 1: 215}}, {"mass": "145"}, {"mass": {145, 215}}, [{"mass": 145}]])
def test_keys_and_letters_are_never_taken_for_cells(rows):
    with pytest.raises(InputError, match="rows must be"):
        as_records(rows)


@pytest.mark.parametrize("ignore", [1, [1], "1"])
def test_columns_go_by_number_from_python_too(ignore):
    rows = [[n, "ab"[n % 2], 100 + n] for n in range(10)]
    assert name_data(rows, 2, ignore, False, False)["table"]["features"].tolist() == [row[2:] for row in rows]


def test_a_table_that_needs_more_modes_is_told_which(lab, rng):
    columns = {name: rng.normal(size=20) for name in "abcde"}
    with pytest.raises(InputError, match=r"inputs_thz: must have 5 modes.*193\.551, 193\.585\]"):
        jobs.train(lab, columns | {"label": [0, 1] * 10})
    with pytest.raises(InputError, match=r"classes_thz: must have 4 modes.*193\.551\]"):
        jobs.train(lab, {"a": columns["a"], "label": [0, 1, 2, 3] * 5})
    assert not lab.runs.ids()


def test_only_the_deep_baseline_learns_exclusive_or(rng):
    corners = np.array([[[1, 1], [-1, -1]], [[1, -1], [-1, 1]]])
    training = corners.repeat(100, axis=1) + rng.normal(0, 0.2, (2, 200, 2))
    right = [torch_predictions(training, corners.reshape(4, 2), deep, 0) == [0, 0, 1, 1] for deep in (False, True)]
    assert [each.all() for each in right] == [False, True]
