"""``punctum gui``: the window."""

import errno
import os
from pathlib import Path
from typing import Annotated

from punctum.cli.parsing import Positional


def gui(
    files: Annotated[list[Path] | None, Positional(metavar="[FILE]...", help="Movies and tables to open.")] = None,
) -> None:
    """Open the window: napari with punctum's panels."""
    for file in files or ():
        if not file.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(file))
    try:
        from punctum.gui.application import main
    except (ImportError, OSError) as error:
        cause = " ".join(str(error).split())
        if isinstance(error, ModuleNotFoundError) or type(error).__name__ == "QtBindingsNotFoundError":
            raise OSError(f'the window needs napari and Qt ({cause}); run: pip install "punctum[gui]"') from None
        raise OSError(
            f"napari or Qt does not load ({cause}); install the system library that it lacks (on Debian or Ubuntu: "
            "apt install libgl1 libegl1), or run: pip install --force-reinstall PySide6-Essentials"
        ) from None
    main(files or [])
