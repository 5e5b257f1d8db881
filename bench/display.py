"""A display for napari that needs no screen, for the benchmarks and the tests."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def lacking() -> list[str]:
    """The packages and programs that must be installed first."""
    missing = [name for name in ("napari", "PySide6") if not find_spec(name)]
    if sys.platform == "linux" and not shutil.which("Xvfb"):
        missing.append("Xvfb")
    return missing


@cache
def application() -> Any:
    """Starts Qt, on a laptop-sized virtual screen if this is Linux. The user's napari settings are left alone."""
    home = tempfile.mkdtemp(prefix="punctum-napari-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"), home)
    if sys.platform == "linux":
        # The server ends with its last client, which is this process: Qt aborts if it goes any sooner.
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp", "-terminate"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        assert server.stdout
        with server.stdout:
            os.environ |= {"DISPLAY": f":{int(server.stdout.readline())}", "QT_QPA_PLATFORM": "xcb"}
        server.returncode = 0  # so that nobody is told to wait for it
    from napari.qt import get_qapp
    from napari.settings import get_settings

    get_settings(Path(home, "settings.yaml")).application.confirm_close_window = False
    return get_qapp()
