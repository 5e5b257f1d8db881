"""Ways to damage a file: blindly, and with knowledge of its structure. Each takes bytes and a `random.Random`."""

import io
import json
import re
import struct
import zipfile

import h5py
import numpy as np
import yaml

_WORDS = ["0", "-1", "1e15", "99999999999", "4000000000", "100000", "1" + "0" * 30, "1e999", "nan", "0.5", "", "x"]
_VALUES = [None, True, 0, -1, 0.5, 10**12, 10**30, 1e308, float("nan"), "", "x", "a\nb", [], [[]], {}, [1, 2, 3]]


def mutate(stored, name, rng):
    ways = [_cut, _flip, _integer, _integer, _splice, _number, _number]
    if stored.startswith(b"PK"):
        ways += [_member] * 8
    elif b"\x89HDF" in stored[:520]:
        ways = [_cut, *[_hdf5] * 7]  # HDF5's own structures are parsed by its library alone
    elif stored.startswith((b"II", b"MM")):
        ways += [_tiff_entry] * 4
    elif stored.startswith(b"PAR1"):
        ways += [_parquet] * 6
    elif name.endswith((".json", ".yaml", ".zattrs", ".zarray")):
        ways += [_document, _line] * 5
    elif b"\0" not in stored:
        ways += [_line, _number, _mark] * 3
    stored = rng.choice(ways)(stored, rng) if stored else stored
    while stored and _hdf5 not in ways and rng.random() < 0.3:
        stored = rng.choice([_flip, _integer, _number])(stored, rng)
    return stored


def _place(stored, rng):
    """Headers lie near the ends."""
    near = min(int(rng.expovariate(1 / 150)), len(stored) - 1)
    return rng.choice([near, len(stored) - 1 - near, rng.randrange(len(stored))])


def _cut(stored, rng):
    return stored[: _place(stored, rng)]


def _flip(stored, rng):
    changed = bytearray(stored)
    for _ in range(rng.choice([1, 1, 3, 10])):
        changed[_place(stored, rng)] ^= rng.choice([1 << rng.randrange(8), rng.randrange(1, 256)])
    return bytes(changed)


def _integer(stored, rng):
    size = rng.choice([2, 4, 4, 8])
    value = rng.choice([0, 1, 2 ** (8 * size) - 1, 2 ** (8 * size - 1) - 1, 2 ** (5 * size), 2 ** (7 * size)])
    at = _place(stored, rng) // 2 * 2
    return stored[:at] + value.to_bytes(size, rng.choice(["little", "little", "big"])) + stored[at + size :]


def _splice(stored, rng):
    at, length = _place(stored, rng), rng.randrange(1, 40)
    return stored[:at] + stored[at : at + length] * rng.choice([0, 2, 100]) + stored[at + length :]


def _number(stored, rng):
    """In a binary file the text keeps its place, at the cost of what follows the number."""
    if not (found := list(re.finditer(rb"(?<=[\s=:,(\[\">])\d[\d.]*", stored))):
        return _flip(stored, rng)
    (start, stop), word = rng.choice(found).span(), rng.choice(_WORDS).encode()
    if b"\0" not in stored:
        return stored[:start] + word + stored[stop:]
    end = re.compile(rb"[\0\n]?\0|$").search(stored, stop).start()
    return stored[:start] + (word + stored[stop:end]).ljust(end - start)[: end - start] + stored[end:]


def _mark(stored, rng):
    at = _place(stored, rng)
    return stored[:at] + rng.choice([*map(str.encode, "\",;\t\n\r\0 '\x1b\u2028"), b"\xff"]) + stored[at:]


def _line(stored, rng):
    lines = stored.splitlines(keepends=True)
    at = min(int(rng.expovariate(0.2)), len(lines) - 1)
    lines[at : at + 1] = rng.choice([[], [lines[at]] * 2, [rng.choice(lines)], [lines[at].rstrip() * 50 + b"\n"]])
    return b"".join(lines)


def _tree(value, rng):
    """A copy in which one entry is gone, doubled or of another kind."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice(_VALUES)
    value = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if (chance := rng.random()) < 0.15:
        del value[key]
    elif chance < 0.25 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = _tree(value[key], rng)
    return value


def _document(stored, rng):
    try:
        if stored.lstrip().startswith((b"{", b"[")):
            return json.dumps(_tree(json.loads(stored), rng)).encode()
        first, *others = yaml.safe_load_all(stored)
        return yaml.safe_dump_all([_tree(first, rng), *others]).encode()
    except (ValueError, yaml.YAMLError):
        return _number(stored, rng)


def _member(stored, rng):
    with zipfile.ZipFile(io.BytesIO(stored)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = rng.choice(list(members))
    members[name] = mutate(members[name], name, rng)
    with zipfile.ZipFile(changed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return changed.getvalue()


def _parquet(stored, rng):
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(stored))
    table = file.read()
    if rng.random() < 0.3:
        index = rng.randrange(table.num_columns)
        table = table.set_column(index, rng.choice(table.column_names), [[rng.choice(["x", None, [1]])] * len(table)])
    note = _document(file.metadata.metadata[b"punctum"], rng)
    pq.write_table(table.replace_schema_metadata({"punctum": note}), changed := io.BytesIO())
    return changed.getvalue()


def _tiff_entry(stored, rng):
    """The code, type, count or value of an entry in the first directory."""
    order, word = "<" if stored[:2] == b"II" else ">", "Q" if b"+" in stored[:4] else "I"
    size = struct.calcsize(word)
    (first,) = struct.unpack_from(order + word, stored, size)
    offset, kind = rng.choice([(0, "H"), (2, "H"), (4, word), (4 + size, word), (4 + size, word)])
    at = first + (8 if size == 8 else 2) + rng.randrange(14) * (4 + 2 * size) + offset
    value = rng.choice([0, 1, 2, 3, 5, 12, 256, 273, 30_000, 10**6, 2**25, 2**31, 2**40, -1])
    new = struct.pack(order + kind, value % 256 ** struct.calcsize(kind))
    return stored[:at] + new + stored[at + len(new) :]


def _hdf5(stored, rng):
    """A dataset or an attribute is lost, is of another kind, or promises terabytes that were never written."""
    with h5py.File(changed := io.BytesIO(stored), "r+") as file:
        nodes = [file]
        file.visititems(lambda name, node: nodes.append(node))
        node, key = rng.choice([(node, key) for node in nodes for key in [None, *node.attrs] if key or node != file])
        old = node.attrs[key] if key else node[()] if isinstance(node, h5py.Dataset) else 0
        owner, key = (node.attrs, key) if key else (file, node.name)
        del owner[key]
        if isinstance(old, str | bytes) and rng.random() < 0.8:
            owner[key] = _document(old.encode() if isinstance(old, str) else old, rng).decode()
        elif owner is file and rng.random() < 0.4:
            shape = [rng.choice([10**4, 10**8]), *np.shape(old)[1:]]
            shape[-1] *= 10**4
            file.create_dataset(key, shape, old.dtype if getattr(old, "ndim", 0) else "f8", chunks=True)
        elif rng.random() < 0.8:
            owner[key] = rng.choice([0, -1, np.nan, np.inf, 1e300, "x", np.zeros(0), np.ones((2, 3)), h5py.Empty("f")])
    return changed.getvalue()
