"""Finds the sidecar that lies beside a file."""

from pathlib import Path


def find(folder: Path, *names: str) -> Path | None:
    """Returns the first of `names` that is in `folder`, in any letter case."""
    if (folder / names[0]).exists():
        return folder / names[0]
    present = {path.name.lower(): path for path in folder.glob("*")}
    return next((present[name.lower()] for name in names if name.lower() in present), None)
