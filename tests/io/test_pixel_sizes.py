"""A pixel size that overrules the movie's own."""

import pytest

import punctum as pt
from punctum.reporting import report
from scenes.movie_files import write_tiff
from scenes.spots import SCMOS, record


def test_the_conflict_is_told_and_reaches_the_report(tmp_path):
    calibration = {"imagej": True, "resolution": (16, 16), "metadata": {"unit": "um", "axes": "TYX"}}
    path = write_tiff(tmp_path / "a.tif", record()[0][:10], **calibration)
    with pytest.warns(UserWarning, match=f"pixel_size={SCMOS.pixel_size:g} overrules the 62.5 nm"):
        pt.write(pt.localize(path, SCMOS), tmp_path / "a.parquet")
    findings = " ".join(map(str, report(tmp_path / "a.parquet").findings))
    assert f"given as {SCMOS.pixel_size:g} nm, but the file records 62.5 nm" in findings
