"""An error that is given its file's name keeps its class and its arguments, and fits one line."""

import pytest

import punctum as pt
from punctum.errors import Argument, InputError, MissingArgument
from punctum.io.tables.errors import about
from punctum.io.traces import read_kinetics


def test_control_codes_and_line_breaks_go_and_the_argument_stays():
    with pytest.raises(MissingArgument) as caught, about("a.csv"):
        raise MissingArgument("it has \x1b[2J\n  in it; give ", Argument("unit"), " too")
    assert str(caught.value) == "a.csv: it has ?[2J in it; give unit too"
    assert caught.value.argument == Argument("unit")


@pytest.mark.parametrize(
    ("read", "text", "needed"),
    [
        (pt.read, "frame,x,y,score\n1,2,3,4\n", "unit"),
        (pt.read, "frame,x [px],y [px]\n1,2,3\n", "pixel_size"),
        (read_kinetics, "donor 1,donor 2,acceptor\n1,2,3\n4,5,6\n", "column"),
    ],
)
def test_a_reader_says_which_argument_it_needs(tmp_path, read, text, needed):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(MissingArgument, match=r"a\.csv: ") as caught:
        read(tmp_path / "a.csv")
    assert caught.value.argument.name == needed


def test_a_librarys_complaint_becomes_ours():
    with pytest.raises(InputError, match=r"^a\.csv: too large$"), about("a.csv"):
        raise OverflowError("too\nlarge")
