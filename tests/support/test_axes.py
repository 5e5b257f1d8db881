import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from punctum import kinetics
from punctum.kinetics import report
from punctum.rendering.pictures import picture
from punctum.support.axes import panel, plain_logs


def test_logarithmic_axes_keep_their_ticks_and_get_plain_labels():
    figure = Figure()
    upper = panel(figure, 1, 1, 3, 1, xscale="log", xlim=(0.1, 100))
    lower = panel(figure, 1, 3, 3, 1, sharex=upper, yscale="log", ylim=(2, 4))
    plain_logs(upper, lower)
    assert {"0.1", "1", "10", "100"} <= {label.get_text() for label in lower.get_xticklabels()}
    assert {"2", "3", "4"} <= {label.get_text() for label in lower.get_yticklabels(minor=True)}
    for ax in (upper, lower):
        (ticks,) = ax.lines
        np.testing.assert_allclose(ticks.get_xdata(), np.outer([0.1, 1, 10], range(2, 10)).ravel())


@pytest.mark.parametrize("lifetime", [2e-4, 1, 3e4])
@pytest.mark.parametrize("log", ["", "xy"])
def test_no_label_of_the_dwell_figure_is_cut_off(lifetime, log):
    fit = kinetics.fit_dwell_times(np.random.default_rng(0).exponential(lifetime, 3000), 1, continuous=True)
    figure = report.draw({"bound": fit}, "s", log=log)
    box = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
    assert (box.min >= 0).all() and (box.max <= figure.get_size_inches()).all()


def test_a_png_with_a_palette_shows_the_pictures_colours(tmp_path):
    x, y = np.random.default_rng(0).uniform(0, 4000, (2, 20_000))
    drawn = picture(pd.DataFrame({"x": x, "y": y}), 10, sigma=20)
    drawn.save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        above_the_bar = np.asarray(image.convert("RGB"), int)[:350]
    assert np.abs(above_the_bar - drawn.rgb()[:350]).max() <= 5  # one step of the colour map
