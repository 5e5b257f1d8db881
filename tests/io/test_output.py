import os
import stat

import numpy as np
import pytest

from punctum.errors import DiskFull
from punctum.io.output import check_output, remove_abandoned, whole_file


def test_an_existing_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "a.png"
    path.write_text("old")
    with pytest.raises(FileExistsError, match=r"a\.png.*overwrite=True"):
        check_output(path, False)
    with whole_file(path, True) as partial:
        partial.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"


def test_a_folder_or_a_missing_folder_is_named(tmp_path):
    with pytest.raises(IsADirectoryError, match="is a folder"):
        check_output(tmp_path, True)
    with pytest.raises(FileNotFoundError, match=r"no folder .*absent"):
        check_output(tmp_path / "absent" / "a.png", True)


@pytest.mark.parametrize("name", ["a.ome.tif", "a" * 240 + ".ome.tif"], ids=["short", "long"])
def test_the_temporary_file_is_beside_the_target_with_its_extension(tmp_path, name):
    with whole_file(tmp_path / name, False) as partial:
        assert partial.parent == tmp_path.resolve()
        assert partial.name.endswith(".ome.tif")
        partial.write_text("new")
    assert [file.name for file in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, error):
    path = tmp_path / "a.png"
    path.write_text("old")
    with pytest.raises(error), whole_file(path, True) as partial:
        partial.write_text("half")
        raise error
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "a.png"
    with pytest.raises(FileExistsError), whole_file(path, False) as partial:
        partial.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and pipes")
class TestPosix:
    def test_permissions_are_those_of_any_new_file(self, tmp_path):
        (tmp_path / "plain").write_text("")
        with whole_file(tmp_path / "a.png", False) as partial:
            partial.write_text("")
        assert (tmp_path / "a.png").stat().st_mode == (tmp_path / "plain").stat().st_mode

    def test_a_write_that_falls_short_names_the_file_and_the_cause(self, tmp_path):
        import resource

        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        with pytest.raises(DiskFull, match=r"a\.raw could not be written: File too large"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            try:
                with whole_file(tmp_path / "a.raw", False) as partial:
                    np.zeros(10**4).tofile(partial)  # which reports no cause
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert not list(tmp_path.iterdir())

    def test_the_draft_of_a_killed_process_goes_and_that_of_a_live_one_stays(self, tmp_path):
        killed, live = (tmp_path / f".partial-{process}.0123-a.png" for process in (999_999_999, os.getppid()))
        killed.touch()
        live.touch()
        remove_abandoned([tmp_path / "a.png"])
        assert (killed.exists(), live.exists()) == (False, True)

    def test_a_link_is_written_through(self, tmp_path):
        (tmp_path / "link").symlink_to(tmp_path / "real")
        with whole_file(tmp_path / "link", False) as partial:
            partial.write_text("new")
        assert (tmp_path / "real").read_text() == "new"

    def test_a_pipe_is_not_replaced(self, tmp_path):
        os.mkfifo(tmp_path / "pipe")
        with pytest.raises(OSError, match="not an ordinary file"):
            check_output(tmp_path / "pipe", True)
        assert stat.S_ISFIFO((tmp_path / "pipe").stat().st_mode)
