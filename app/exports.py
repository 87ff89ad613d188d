"""A stored run's arrays as netCDF, CSV or MATLAB files, which reload exactly."""

import math
import re
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import xarray

from ..drivers.errors import InputError
from ..lab import StoredRun
from ..lab.labels import unused
from .wording import as_text, to_json

_SUFFIXES = {"netcdf": ".nc", "csv": ".csv", "mat": ".mat"}
_ROWS_AT_ONCE = 50_000
_MATLAB_BYTES = 2**31 - 2**16


def export_run(
    run: StoredRun,
    out: str | Path | None = None,
    *,
    format: str | None = None,
    readings: bool = False,
    force: bool = False,
) -> list[Path]:
    """Write `run.dataset()`, or with `readings` its steps, and give the files. Only `force` replaces one.

    The format, `netcdf`, `csv` or `mat`, follows from the ending of `out`, which by default is beside the runs.
    """
    if format is not None and format not in _SUFFIXES:
        raise InputError(f"the format must be {', '.join(_SUFFIXES)}, not {format}")
    suffix = _SUFFIXES[format or "netcdf"]
    path = Path(out or run.path.parent.parent / "exports" / f"{run.id}{'-readings' * readings}{suffix}")
    if path.suffix.lower() not in (allowed := [suffix] if format else list(_SUFFIXES.values())):
        raise InputError(f"{path} must end in {' or '.join(allowed)}")
    data = run.readings() if readings else run.dataset()
    about = {key: run.facts[key] for key in ("started", "seed", "bench_seconds")}
    about |= {key: to_json(run.facts.get(key, {})) for key in ("summary", "instruments", "software", "config")}
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as folder:  # so that none is left half written
        write = {".nc": _netcdf, ".csv": _tables, ".mat": _matlab}[path.suffix.lower()]
        drafts = write(data.assign_attrs(about), Path(folder) / path.name)
        files = [path.with_name(draft.name) for draft in drafts]
        if not force and (there := [file for file in files if file.exists()]):
            raise InputError(f"{there[0]} exists already; name another file, or use --force")
        for draft, file in zip(drafts, files, strict=True):
            draft.replace(file)
    return files


def _distinct(names: Iterable[Any], mend: Callable[[str], str], reserved: Iterable[str] = ()) -> dict[str, str]:
    """Names that a format allows. One that needs no mending keeps its own."""
    found: dict[str, str] = {}
    taken = set(reserved)
    for name in sorted(dict.fromkeys(names), key=lambda name: mend(name) != name):
        new, count = mend(name), 1
        while new in taken:
            count += 1
            new = f"{mend(name)[:56]}_{count}"
        taken.add(found.setdefault(name, new))
    return found


def _netcdf(data: xarray.Dataset, path: Path) -> list[Path]:
    names = _distinct([*data.variables, *data.dims], lambda name: re.sub(r"[/\s\x00-\x1f]|^\W|^$", "_", name))
    data = data.rename({old: new for old, new in names.items() if old != new})
    halves = {name: item.astype(np.float32) for name, item in data.variables.items() if item.dtype == np.float16}
    data.assign(halves).to_netcdf(path, engine="h5netcdf")
    return [path]


def _matlab(data: xarray.Dataset, path: Path) -> list[Path]:
    def identifier(name: str) -> str:
        return re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", name, flags=re.ASCII))[:63]

    names = _distinct([*data.variables, *data.dims], identifier, ("about", "dimensions"))
    contents: dict[str, Any] = {"about": dict(data.attrs), "dimensions": {}}
    for name, item in data.variables.items():
        if item.nbytes > _MATLAB_BYTES:
            raise InputError(f"{name} is larger than the 2 GB that this MATLAB format holds; export to netCDF")
        kind = object if item.dtype.kind in "UO" else np.float32 if item.dtype == np.float16 else item.dtype
        contents[names[str(name)]] = item.values.astype(kind)  # text as cells, since a matrix of it would be padded
        contents["dimensions"][names[str(name)]] = np.array([names[str(dim)] for dim in item.dims], object)
    scipy.io.savemat(path, contents, appendmat=False, long_field_names=True, oned_as="column")
    return [path]


def _tables(data: xarray.Dataset, path: Path) -> list[Path]:
    """A table has a row for each element. An array joins the first table that has all its dimensions."""
    tables: list[tuple[Any, ...]] = []
    members: dict[Any, tuple[Any, ...]] = {}
    for name, item in sorted(data.variables.items(), key=lambda pair: (-pair[1].ndim, -pair[1].size)):
        fitting = (dims for dims in tables if set(item.dims) <= set(dims) and all(data.sizes[dim] for dim in dims))
        if (dims := next(fitting, item.dims)) not in tables:
            tables.append(dims)
        members[name] = dims
    tables = tables or [()]
    wanted = {dims: "-".join(dims) or "values" for dims in tables[1:]}
    labels = _distinct(wanted.values(), lambda name: re.sub(r"[^\w-]", "_", name)[:80].lower(), ["about"])
    files = [path, *(path.with_stem(f"{path.stem}-{labels[label]}") for label in wanted.values())]
    for dims, file in zip(tables, files, strict=True):
        shared = [name for name, item in data.coords.items() if set(item.dims) <= set(dims)]
        _table(data, dims, [*shared, *(name for name in data.variables if members[name] == dims)], file)
    with (about := path.with_stem(f"{path.stem}-about")).open("w", encoding="utf-8", newline="") as stream:
        stream.write(_lines(map(_cell, row) for row in [("key", "value"), *data.attrs.items()]))
    return [*files, about]


def _table(data: xarray.Dataset, dims: tuple[Any, ...], names: list[Any], path: Path) -> None:
    sizes = {dim: data.sizes[dim] for dim in dims}
    count, columns = math.prod(sizes.values()), dict[str, Callable[[slice], Iterable[str]]]()
    for name in dict.fromkeys([*dims, *names]):
        item = data[name].variable
        parts = {"_real": item.real, "_imag": item.imag} if item.dtype.kind == "c" else {"": item}
        columns |= {unused(name + part, [*columns, "simulated"]): _column(each, sizes) for part, each in parts.items()}
    columns["simulated"] = _column(xarray.Variable((), bool(data.attrs["simulated"])), sizes)
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(_lines([map(_cell, columns)]))
        for start in range(0, count, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            stream.write(_lines(zip(*(cells(rows) for cells in columns.values()), strict=True)))


def _column(item: Any, sizes: dict[Any, int]) -> Callable[[slice], Iterable[str]]:
    """Gives the cells of some rows. Formatting is most of the work, so values that repeat are formatted once."""
    write = _cell if item.dtype.kind in "UO" else str
    if repeats := item.size <= _ROWS_AT_ONCE and item.size < math.prod(sizes.values()):
        texts = np.array(list(map(write, item.values.ravel().tolist())), object)
        item = xarray.Variable(item.dims, texts.reshape(item.shape))
    values = item.set_dims(sizes).values  # a view, which repeats nothing in memory
    return lambda rows: values.flat[rows].tolist() if repeats else map(write, values.flat[rows].tolist())


def _cell(value: Any) -> str:
    return '"' + as_text(value).replace('"', '""') + '"' if isinstance(value, str) else str(value)


def _lines(rows: Iterable[Iterable[str]]) -> str:
    return "\r\n".join(map(",".join, rows)) + "\r\n"
