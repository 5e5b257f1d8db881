"""What `reading` makes of a reader's failure."""

from pathlib import Path

import pytest

from punctum.errors import Argument, ChoiceNeeded, InputError, InputTypeError, MissingArgument, PunctumError
from punctum.io.movies.errors import reading

PATH = Path("a.tif")
HOSTILE = "red\n\x1b[2J" + "x" * 10**5


def failure_of(error):
    with pytest.raises(PunctumError) as caught, reading(PATH):
        raise error
    return caught.value


@pytest.mark.parametrize("kind", [InputError, InputTypeError, MissingArgument, ChoiceNeeded])
def test_our_errors_keep_their_class_and_arguments(kind):
    error = failure_of(kind("give ", Argument("z", 3), " or ", Argument("channel")))
    assert type(error) is kind
    assert error.argument == Argument("z", 3)
    assert str(error) == "a.tif: give z=3 or channel"


def test_text_from_a_file_is_cut_to_one_printable_line():
    error = failure_of(ChoiceNeeded(f"it has {HOSTILE}; choose with ", Argument("channel"), choices=[HOSTILE, "b"]))
    assert error.choices == (HOSTILE, "b")
    assert str(error).endswith("; choose with channel")
    for text in str(error), error.args[0], str(failure_of(KeyError(HOSTILE))), str(failure_of(ValueError(HOSTILE))):
        assert text.isprintable()
        assert len(text) < 1000


def test_a_parser_that_fails_means_a_damaged_file():
    error = failure_of(IndexError("list index out of range"))
    assert type(error) is InputError
    assert str(error).startswith("a.tif: the file is damaged")
