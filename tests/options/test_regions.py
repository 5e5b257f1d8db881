import pandas as pd
import pytest

from punctum.errors import InputError
from punctum.options.regions import RegionOptions

TABLE = pd.DataFrame({"x": [0.0], "y": [0.0]})


def test_typed_shapes_come_by_kind():
    options = RegionOptions(polygon=["0,0,4,0,0,3"], rectangle=["1,2,3,4"], circle=["0,0,5", "0,0,5,7"])
    extents = [shape.extent for shape in options.shapes(TABLE)]
    assert extents == [(-5, 5, -5, 5), (-5, 5, -7, 7), (1, 2, 3, 4), (0, 4, 0, 3)]


@pytest.mark.parametrize(
    ("name", "value"), [("circle", ["1,2"]), ("circle", ["a,b,c"]), ("polygon", ["1,2,3"]), ("pick_pixel_size", 100)]
)
def test_a_refusal_carries_its_option(name, value):
    with pytest.raises(InputError) as caught:
        RegionOptions(**{name: value}).shapes(TABLE)
    assert caught.value.argument.name == name
