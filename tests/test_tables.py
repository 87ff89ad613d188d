import numpy as np
import pytest

from lightloop.app.tables import read_inputs, read_weights
from lightloop.drivers import InputError
from lightloop.drivers.tables import read_columns


def read(tmp_path, text):
    (tmp_path / "weights.csv").write_bytes(text.encode())
    return read_weights(tmp_path / "weights.csv")


@pytest.mark.parametrize(
    "text",
    [
        "0.5,park,1\n0,0.25,0.125",
        "\ufeff0.5,PARK,1\r\n\r\n0,.25,1.25E-1\r\n,,\r\n",
        "Weights of 2 January;;\n\nring 0;ring 1;ring 2\n0,5;Parked;1\n0;0,25;0,125\n",
        '"0,5",park,1\n0,"0,25","0,125"',
        "# mine\n  0.5   park  1\n  0     0.25  0.125  \n",
        ",a,b,c\nbank 0,0.5,park,1\nbank 1,0,0.25,0.125",
        "2027-01-02\n1548.8 nm,1550.8 nm,1552.8 nm\n0.5,park,1\n0,0.25,0.125",
        "Mine\n1548.8,1550.8,1552.8,note\n0.5,park,1,first\n0,0.25,0.125,second",
        "\t0.5\tpark\t1\t\n\t0\t0.25\t0.125\t",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    weights, parked = read(tmp_path, text)
    assert weights.tolist() == [[0.5, 0, 1], [0, 0.25, 0.125]]
    assert np.argwhere(parked).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no numbers"),
        ("0.5,O.3\n0.1,0.2", "line 1: 'O.3' is not a number or park"),
        ("0.5,,1\n0.1,0.2,1", "line 1: '' is not"),
        ("0.5,nan\n0.1,0.2", "line 1: 'nan' is not"),
        ("0.1,0.2,first\n0.3,0.4\n0.5,0.6", "line 1: 'first' is not"),
        ("0.1;0.2\n0.3,0.4\n0.5,0.6", "line 1: '0.1;0.2' is not"),
        ("0.1x\n0.2\n0.3", "line 1: '0.1x' is not"),
        ("0,1\n5,7\n8,3", "line 1: is this a header or data"),
        ("0,5 0,25\n0,1 0,2", "line 1: '5 0' is not"),
        ("#DIV/0!,1\n0.1,0.2", "line 1: '#DIV/0!' is not"),
        ("x\nNaN\n0.1\n0.2", "line 2: 'NaN' is not"),
        ("ring 1,ring 0\n0.1,0.2", "line 1: columns are taken from left to right"),
        ("0.5\n0.1,0.2\n0.1,0.2", "line 1: it has 1 columns"),
        ("0,1\n0.1,0.2", "line 1: is this a header or data"),
        ("1,250;1\n0;1", "line 1: the comma in 1,250"),
    ],
)
def test_a_doubtful_table_names_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_inputs_come_from_npy_or_columns_but_never_from_a_pickle(tmp_path):
    (tmp_path / "one.csv").write_text("left,right\n1,4\n2,5\n3,-6\n")
    np.save(tmp_path / "one.npy", [[[1, 2, 3], [4, 5, -6]]])
    assert read_inputs(tmp_path / "one.csv").tolist() == read_inputs(tmp_path / "one.npy").tolist()
    np.save(tmp_path / "objects.npy", np.array([{}]))
    with pytest.raises(InputError, match="not a NumPy array of numbers"):
        read_inputs(tmp_path / "objects.npy")


def test_every_ring_may_be_parked(tmp_path):
    assert read(tmp_path, "park,park\npark,park")[1].tolist() == [[True, True], [True, True]]


def test_a_first_sample_that_looks_like_a_wavelength_is_never_dropped(tmp_path):
    (tmp_path / "one.csv").write_text("pulse\n1500\n3\n2\n")
    with pytest.raises(InputError, match="line 2: is this a header or data"):
        read_inputs(tmp_path / "one.csv")
    (tmp_path / "one.csv").write_text("1550.8 nm\n3\n2\n")
    assert read_inputs(tmp_path / "one.csv").tolist() == [[[3, 2]]]


@pytest.mark.parametrize("form", ["{},{}", "{}, {}", "  {}   {}", "{}\t{}", "{};{}", "commas"])
@pytest.mark.parametrize("odd", [None, "", "# a remark", "gap"])
def test_a_long_record_is_read_whole_whatever_stands_in_its_middle(tmp_path, rng, form, odd):
    values = rng.normal(size=(3000, 2)).round(5)
    rows = [("{};{}" if form == "commas" else form).format(*row) for row in [("x", "y"), *values]]
    lines = list(range(3, 3003))
    if odd == "gap":
        rows[1501], values[1500, 1] = rows[1501].replace(str(values[1500, 1]), "NaN"), np.nan
    elif odd is not None:
        rows.insert(1501, odd)
        lines = [line + (line > 1502) for line in lines]
    text = "\n".join(["A long title", *rows, ""])
    (path := tmp_path / "long.csv").write_text(text.replace(".", ",") if form == "commas" else text)
    table = read_columns(path, "[DATA]")
    np.testing.assert_array_equal(table.values, values)
    assert (table.names, table.lines) == (["x", "y"], lines)


@pytest.mark.parametrize("line", [500, 1500, 2950])
@pytest.mark.parametrize(("row", "message"), [("1.5,2-3", "'2-3' is not a number"), ("1,2,3", "it has 3 columns")])
def test_a_fault_in_a_long_record_is_named_by_its_line(tmp_path, line, row, message):
    rows = ["1.5,2.5"] * 3000
    rows[line - 1] = row
    (path := tmp_path / "long.csv").write_text("\n".join(rows))
    with pytest.raises(InputError, match=f"line {line}: {message}"):
        read_columns(path, "[DATA]")
