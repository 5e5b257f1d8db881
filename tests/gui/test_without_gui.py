import os
import subprocess
import sys
from importlib.util import find_spec

import pytest


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def test_nothing_but_the_window_imports_qt():
    code = """
import importlib, pathlib, sys, punctum, punctum.gui
root = pathlib.Path(punctum.__file__).parent
for path in root.rglob("*.py"):
    parts = path.relative_to(root).with_suffix("").parts
    if parts[0] not in ("gui", "__main__"):
        try:
            importlib.import_module(".".join(("punctum", *parts)).removesuffix(".__init__"))
        except ModuleNotFoundError as error:
            assert error.name in ("dask", "distributed"), error
loaded = {name.partition(".")[0] for name in sys.modules}
assert "punctum.cli.commands.gui" in sys.modules
print(sorted(loaded & {"PySide6", "PyQt5", "PyQt6", "qtpy", "napari", "magicgui"}))
"""
    assert python(code).stdout == "[]\n"


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        ("ModuleNotFoundError('no napari')", 'pip install "punctum[gui]"'),
        ("OSError('libGL.so.1:\\nnot found')", "libGL"),
    ],
)
def test_without_a_working_extra_one_line_says_what_to_do(failure, advice):
    result = python(f"""
import sys
class Broken:
    def find_spec(self, name, *_):
        if name.partition(".")[0] in ("napari", "qtpy", "PySide6"):
            raise {failure}
sys.meta_path.insert(0, Broken())
from punctum.cli import main
main(["gui"])
""")
    assert result.returncode == 2 and advice in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.skipif(sys.platform != "linux" or not find_spec("napari"), reason="needs napari on Linux")
def test_without_a_display_one_line_says_so(tmp_path):
    homes = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(tmp_path))
    result = python("from punctum.cli import main; main(['gui'])", DISPLAY="", QT_QPA_PLATFORM="xcb", **homes)
    assert result.returncode == 2 and "no window can be opened" in result.stderr and result.stderr.count("\n") == 1


def test_a_missing_file_is_named_before_the_window_opens(cli):
    result = cli("gui", "no such.tif")
    assert result.status == 2 and "no such.tif" in result.err
