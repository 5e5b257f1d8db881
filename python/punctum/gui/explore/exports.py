"""Saving the table, the picture, the report and what was measured."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from punctum import reporting
from punctum.gui import dialogs, layers
from punctum.gui.commands import command
from punctum.gui.explore.stage import VOLUME
from punctum.gui.explore.subject import spaced
from punctum.gui.fields import Check, Choice, Form, LayerChoice, Number
from punctum.io.tables import write
from punctum.io.tables.formats import choose_format
from punctum.rendering import picture

if TYPE_CHECKING:
    from punctum.gui.explore.panel import ExplorePanel

_PNG, _TIFF = "PNG with a scale bar (*.png)", "TIFF for ImageJ (*.tif *.tiff)"


class Exports(Form):
    """The options of the exports. Their buttons are pinned below the column."""

    def __init__(self, panel: "ExplorePanel") -> None:
        self.part = Choice({"What is in view": True, "The whole sample": False})
        self.pixel_size, self.scale_bar = Number(hint="automatic"), Check("Scale and colour bars on a PNG", True)
        self.movie = LayerChoice(panel.viewer, layers.is_image, "a movie", optional=True)
        self.movie.setToolTip("The raw movie or a wide-field image, for the report's artifact map")
        super().__init__(
            {
                "Picture of": self.part,
                "Pixel size (nm)": self.pixel_size,
                "": self.scale_bar,
                "Report's movie": self.movie,
            }
        )
        self._panel = panel
        self.table_button = panel.button("Save table\u2026", self._save_table)
        self.picture_button = panel.button("Save picture\u2026", self._save_picture)
        self.report_button = panel.button("Report\u2026", self._report, "Save a page on how far to believe the table")

    def save_rows(self, what: str, rows: Callable[[], pd.DataFrame], then: Callable[[Path], object]) -> None:
        """Asks where, and works out and writes a table of measurements in the background."""
        panel = self._panel
        suggestion = panel.subject.suggestion(f"_{what}.csv")
        path = dialogs.save_path(panel, f"Save the {what}", suggestion, ("CSV (*.csv)", "Parquet (*.parquet)"))
        if not path or not (path.exists() or dialogs.may_write(panel, *choose_format(path, None).files(path))):
            return

        def work(progress: Any) -> int:
            table = rows()
            progress(0)
            write(table, path, overwrite=True)
            return len(table)

        def done(count: int) -> None:
            panel.say(f"Saved {count:,} row{'s' * (count != 1)} to {path}")
            then(path)

        panel.run("Saving", work, done)

    def _save_table(self) -> None:
        panel = self._panel
        subject = panel.subject
        lines, last, remark = subject.commands()

        def done(path: Path, options: dict[str, Any]) -> None:
            panel.set_commands(*lines, command("convert", last, path, **options), remark=remark)

        panel.save_table(subject.layer, done)

    def _save_picture(self) -> None:
        panel, subject, bars = self._panel, self._panel.subject, self.scale_bar.value
        volume, table = panel.stage.view == VOLUME, subject.history.table
        box = panel.stage.box() if self.part.value else None
        arguments = panel.screen_of_table().arguments(panel.look.value, box, self.pixel_size.value, volume=volume)
        kinds = (_TIFF,) if volume else (_PNG, _TIFF)
        ending = {"xy": "_render.png", VOLUME: "_volume.tif"}.get(panel.stage.view, f"_{panel.stage.view}.png")
        if not (path := dialogs.save_path(panel, "Save the picture", subject.suggestion(ending), kinds)):
            return
        options = arguments | {"channels": None, "channel": list(arguments["channels"] or ()), "no_scale_bar": not bars}
        options |= {name: None for name, usual in (("view", "xy"), ("brightness", 1)) if options[name] == usual}
        lines, last, remark = subject.commands()

        def work(progress: Any) -> Any:
            drawn = picture(table, **arguments)
            progress(0)
            drawn.save(path, scale_bar=bars, overwrite=True)
            return drawn.grid

        def done(grid: Any) -> None:
            panel.say(f"Saved {' x '.join(map(str, grid.size))} pixels of {grid.step[0]:g} nm to {path}")
            panel.set_commands(*lines, spaced("render", last, output=path, **options), remark=remark)

        panel.run("Drawing", work, done)

    def _report(self) -> None:
        panel, subject, layer = self._panel, self._panel.subject, self.movie.value
        table, title = subject.history.table, subject.layer.name
        if not (
            path := dialogs.save_path(
                panel, "Save the report", subject.suggestion("_report.html"), ("Web page (*.html)",)
            )
        ):
            return
        movie, options = None, {}
        lines, last, remark = subject.commands()
        if layer is not None:
            movie, options = (
                layers.pixels_of(layer),
                {"movie": layers.path_of(layer) or "MOVIE", **layers.record(layer).choices},
            )

        def work(progress: Any) -> list[reporting.Finding]:
            result = reporting.report(table, movie=movie, title=title)
            progress(0)
            result.save(path, overwrite=True)
            return result.findings

        def done(findings: list[reporting.Finding]) -> None:
            verdict = (
                f"It has {len(findings)} thing{'s' * (len(findings) > 1)} to check."
                if findings
                else "Nothing looks wrong."
            )
            panel.say(f"Saved {path}. {verdict}")
            panel.set_commands(*lines, command("report", last, output=path, **options), remark=remark)
            open_page(path)

        panel.run("Writing the report", work, done)


def open_page(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
