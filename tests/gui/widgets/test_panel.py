import errno
import os
import shlex
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import punctum as pt
from punctum.errors import Argument, PunctumWarning
from punctum.gui import layers
from punctum.gui.background import Cancelled
from punctum.gui.commands import command, quoted
from punctum.gui.guard import main_window
from punctum.gui.widgets.fields import Form, Number
from punctum.gui.widgets.layer_fields import LayerChoice
from punctum.gui.widgets.panel import Panel
from punctum.gui.widgets.plot import Plot


def table(rows=5):
    return pd.DataFrame({"frame": np.arange(rows), "x": np.arange(rows) * 100.0, "y": 50.0})


def test_an_error_is_one_sentence_and_the_next_action_clears_it(dock):
    panel = dock(Panel)
    panel.button("bad", lambda: pt.Gaussian(-1)).click()
    assert '"Sigma (nm)"' in panel.error and "\n" not in panel.error
    panel.button("good", lambda: None).click()
    assert not panel.error


def test_a_bug_shows_as_one_with_its_traceback_on_the_console(dock, capsys):
    panel = dock(Panel)
    panel.button("bad", lambda: int("ten")).click()
    assert panel.error.startswith("This is a bug in punctum (ValueError") and "Traceback" in capsys.readouterr().err


def test_a_warning_names_the_field_or_uses_plain_words(dock):
    panel = dock(Panel)
    warning = PunctumWarning("give ", Argument("em_gain"), ", and not ", Argument("frame_time", 2))
    panel.run("Working", lambda _: warnings.warn_explicit(warning, None, "run.py", 1, "punctum.run"), print)
    panel.wait()
    assert panel.notes == ['give "EM gain", and not frame time set to 2']


def test_a_job_reports_its_result_its_warnings_and_its_error(dock):
    panel, results = dock(Panel), []

    def work(progress):
        warnings.warn_explicit("mind this", UserWarning, "run.py", 1, "punctum.run")
        return 7

    panel.run("Working", work, results.append)
    panel.wait()
    assert (results, panel.notes, panel.is_busy) == ([7], ["mind this"], False)
    panel.run("Working", lambda _: pt.read("no such.csv"), results.append)
    panel.wait()
    assert results == [7] and panel.error == "no such.csv: No such file or directory"


@pytest.mark.parametrize("keeps", [False, True])
def test_a_cancelled_job_gives_a_result_only_if_it_means_to(dock, keeps):
    panel, results, go = dock(Panel), [], threading.Event()

    def work(progress):
        go.wait()
        try:
            progress(1, 2)
        except Cancelled:
            if keeps:
                return "half"
            raise

    panel.run("Working", work, results.append)
    with pytest.raises(ValueError, match="still under way"):
        panel.run("More", work, results.append)
    panel.cancel_button.click()
    go.set()
    panel.wait()
    assert results == ["half"] * keeps and not panel.error


def test_users_text_stays_text_in_a_command():
    name = "/data/a b; $(touch x) 'c'.tif"
    words = command("localize", name, pixel_size=100.0, sigma=[0.1 + 0.2, 2], region=(1, 2), box=None, no_overlap=True)
    assert words[3:] == shlex.split("--pixel-size 100 --sigma 0.30000000000000004 --sigma 2 --region 1,2 --no-overlap")
    assert shlex.split(quoted(words, windows=False)) == words
    assert quoted(words[:5], windows=True) == "punctum localize '/data/a b; $(touch x) ''c''.tif' --pixel-size '100'"


def test_numbers_take_a_decimal_comma_unless_it_could_mean_thousands(display):
    field = Number()
    form = Form({"Gain": field})
    for text, value in {"": None, " 0,45 ": 0.45, "0,125": 0.125, "1e-6": 1e-6}.items():
        field.setText(text)
        assert field.value == value
    for text in ("1,000", "nan", "ten"):
        field.setText(text)
        with pytest.raises(ValueError, match="Gain"):
            field.needed()
    form.deleteLater()


def test_a_layer_choice_follows_the_viewer(dock, viewer):
    choice = LayerChoice(viewer, layers.is_table, "a table")
    dock(Panel).add(choice)
    first, second = (viewer.add_layer(layers.table_layer(table(), name, is_unsaved=False)) for name in "ab")
    viewer.add_layer(layers.table_layer(table(), "preview", is_helper=True))
    assert choice.value is second and choice.count() == 2
    second.name = "c"
    assert choice.currentText() == "c"
    viewer.layers.remove(second)
    assert choice.value is first


def test_saving_asks_before_it_replaces_a_file(dock, answers, tmp_path):
    panel = dock(Panel)
    layer = panel.put(layers.table_layer(table(), "result"))
    (target := tmp_path / "a.parquet").write_text("precious")
    answers.files += [tmp_path / "a", target]
    answers.replies += [False, True]
    panel.save_table(layer)
    panel.wait()
    assert target.read_text() == "precious" and layers.path_of(layer) is None
    panel.save_table(layer)
    panel.wait()
    assert len(pt.read(target)) == 5 and layers.path_of(layer) == target


def test_unsaved_results_are_not_lost_without_a_question(dock, viewer, answers, settle):
    panel = dock(Panel)
    layer = panel.put(layers.table_layer(table(), "result"))
    answers.replies += [False] * 3
    assert not panel.may_replace(layer)
    assert not main_window(viewer).close()
    viewer.layers.remove_selected()
    settle()
    assert list(viewer.layers) == [layer] and main_window(viewer).isVisible()
    assert all("result" in question for question in answers.asked) and len(answers.asked) == 3


def test_a_plot_shows_its_whole_figure(dock, settle):
    plot = Plot()
    dock(Panel).add(plot)
    plot.show_figure(Figure((8, 2), facecolor="red"))
    settle()
    assert plot.height() == pytest.approx(plot.width() / 4, abs=1)
    assert plot.grab().toImage().pixelColor(plot.width() - 6, plot.height() - 3).name() == "#ff0000"
    assert plot.enlarge().close()


def test_picasso_s_pixel_size_is_asked_for_and_a_replaced_file_is_no_longer_a_layer_s(dock, answers, tmp_path):
    panel, path = dock(Panel), tmp_path / "a.hdf5"
    old = panel.put(layers.table_layer(table(), "old", path=path))
    layer = panel.put(layers.table_layer(table().assign(photons=900.0), "../a/b"))
    assert layers.suggestion(layer, ".csv").parts == (".._a_b.csv",)
    answers.files.append(path)
    answers.replies.append("108,3")
    panel.save_table(layer)
    panel.wait()
    assert pt.read(path).attrs["camera"]["pixel_size"] == 108.3 and layers.path_of(old) is None


def test_a_full_disk_is_named_and_moves_no_button(dock, settle):
    def fail(_):
        raise OSError(errno.ENOSPC, "Error writing bytes")

    panel = dock(Panel)
    panel.pin(button := panel.button("Save", lambda: panel.run("Saving", fail, print)))
    settle()
    place = button.pos()
    button.click()
    panel.wait()
    settle()
    assert panel.error == f"Saving failed: {os.strerror(errno.ENOSPC)}" and button.pos() == place
