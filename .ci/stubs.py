"""Writes python/punctum/_core/*.pyi from the compiled module. With --check, it only fails if they are stale.

Run it with the Python of an environment that holds a fresh build and the `lint` extra.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from types import UnionType

from punctum import _core

ROOT = Path(__file__).resolve().parent.parent
STUBS = ROOT / "python/punctum/_core"
HEADER = "# Generated from cpp/bindings by .ci/stubs.py. Do not edit.\n"


def run(module: str, *arguments: object) -> None:
    subprocess.run([sys.executable, "-m", module, *map(str, arguments)], cwd=ROOT, check=True)


def spell_out_unions(stub: Path) -> None:
    """pybind11-stubgen declares a union of classes as a variable, which an annotation cannot use."""
    text = stub.read_text()
    for name, value in vars(_core).items():
        if isinstance(value, UnionType):
            members = " | ".join(member.__name__ for member in value.__args__)
            text = text.replace(f"\n{name}: types.UnionType", f"\n{name}: typing.TypeAlias = {members}")
    stub.write_text(text)


def generate() -> dict[str, str]:
    """Returns the text of each stub, by its file's name."""
    with tempfile.TemporaryDirectory() as scratch:
        run("pybind11_stubgen", "punctum._core", "--exit-code", "--output-dir", scratch)
        folder = Path(scratch, "punctum/_core")
        spell_out_unions(folder / "__init__.pyi")
        options = ["--quiet", "--no-cache", "--config", "pyproject.toml", folder]
        run("ruff", "check", "--fix-only", *options)
        run("ruff", "format", *options)
        return {path.name: HEADER + path.read_text() for path in folder.glob("*.pyi")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing")
    is_check = parser.parse_args().check

    fresh = generate()
    stored = {path.name: path.read_text() for path in STUBS.glob("*.pyi")}
    stale = sorted(name for name in fresh | stored if fresh.get(name) != stored.get(name))
    if is_check and stale:
        sys.exit(f"These stubs of punctum._core are stale: {', '.join(stale)}. Run python .ci/stubs.py.")
    for name in stale:
        if name in fresh:
            (STUBS / name).write_text(fresh[name])
        else:
            (STUBS / name).unlink()


if __name__ == "__main__":
    main()
