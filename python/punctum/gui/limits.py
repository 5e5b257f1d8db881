"""The Limits panel: how precise a position or a distance can be."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from napari import Viewer
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QLabel, QSizePolicy

from punctum import theory
from punctum.errors import InputError
from punctum.gui import dialogs
from punctum.gui.commands import command
from punctum.gui.fields import Check, Choice, Form, Number, Text, row
from punctum.gui.panel import Panel
from punctum.gui.plot import Plot
from punctum.gui.psf_form import PsfForm
from punctum.gui.sheet import Sheet
from punctum.imaging.noise import LAWS
from punctum.io.tables import write
from punctum.options.setup import SetupOptions, describe, parse_sweep
from punctum.support.types import Progress
from punctum.theory.figures import draw_beside_spot, shown_lengths
from punctum.theory.planning import LENGTHS, TITLES

_FIELDS = {  # the words for it, and what an empty field stands for
    "pixel_size": ("pixel size", "in the sample"),
    "photons": ("photons", "1000"),
    "background": ("background", "0 a pixel"),
    "read_noise": ("read noise", "0 electrons"),
    "em_gain": ("EM gain", "1"),
    "z": ("z", "0, in focus"),
    "distance": ("distance", "one emitter"),
    "angle": ("angle", "0\u00b0 from x"),
    "tilt": ("tilt", "90\u00b0 from z"),
    "x": ("x", "0, the centre"),
    "y": ("y", "0, the centre"),
    "box": ("box", "holds the spot"),
    "exposure": ("exposure", "to plot against it"),
    "magnification": ("magnification", "to plot against it"),
}
_RANGES = {  # where a plot starts out: from, to, and whether in equal ratios
    "photons": (100, 10_000, True),
    "background": (1, 1000, True),
    "pixel_size": (40, 250, False),
    "read_noise": (0, 10, False),
    "em_gain": (2, 1000, True),
    "distance": (5, 500, True),
    "angle": (0, 90, False),
    "tilt": (10, 90, False),
    "z": (-400, 400, False),
    "x": (-100, 100, False),
    "y": (-100, 100, False),
    "box": (3, 43, False),
    "exposure": (0.001, 1, True),
    "magnification": (40, 160, False),
    "wavelength": (400, 800, False),
    "na": (0.7, 1.3, False),
    "index": (1.45, 1.8, False),
    "sigma": (80, 300, False),
    "sigma_y": (80, 300, False),
    "gamma": (100, 500, False),
    "depth": (200, 800, False),
}
_AT_FOCUS = {"sigma": "sigma0_x", "sigma_y": "sigma0_y"}  # an astigmatic PSF's names for them
_EXAMPLE = {"wavelength": 670, "na": 1.45, "pixel_size": 108, "photons": 1000, "background": 10, "read_noise": 1.5}


@dataclass(frozen=True)
class Answers:
    setup: theory.Setup
    limits: pd.DataFrame
    photons: pd.DataFrame | None
    advice: str
    sweep: pd.DataFrame | ValueError


class LimitsPanel(Panel):
    """Works everything out anew whenever a field changes."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.answers: Answers | None = None
        self._stale = False
        self.psf = PsfForm()
        self.fields = {
            name: Number(hint=hint, whole=name == "box", tip=words) for name, (words, hint) in _FIELDS.items()
        }
        for name, field in self.fields.items():
            field.label = f"the {_FIELDS[name][0]}"
        self._scene = self._form(
            {
                "Pixel size (nm)": ["pixel_size"],
                "Photons, backgr.": ["photons", "background"],
                "Read noise, EM": ["read_noise", "em_gain"],
                "z (nm)": ["z"],
                "Pair, apart (nm)": ["distance"],
            }
        )
        self._more = self._form(
            {
                "Pair's angle, tilt": ["angle", "tilt"],
                "x, y (nm)": ["x", "y"],
                "Box (pixels)": ["box"],
                "Exposure (s)": ["exposure"],
                "Magnification": ["magnification"],
            }
        )
        self.noise = Choice({"the camera's": None} | {law.replace("_", " "): law for law in LAWS})
        self.known = {name: Check(name, tip="Known, and so not fitted") for name in ("photons", "background")}
        self._more.add("Noise law", self.noise)
        self._more.add("Known", row(*self.known.values()))
        self.target, self.best_pixel = Number(hint="How many photons?"), Check("Which pixel size is best?")
        questions = Form({"To reach (nm)": self.target, "": self.best_pixel})

        self.against, self.length = Choice(), Choice(tip="Whose standard deviation")
        self.ends, self.log = (Number(hint="from"), Number(hint="to")), Check("log")
        for end, words in zip(self.ends, ("start", "end"), strict=True):
            end.label = f"the {words} of the plot"
            end.setFixedWidth(end.fontMetrics().horizontalAdvance("0" * 6))
        sweep = row(QLabel("Plot against"), self.against, *self.ends, self.log)
        self.against.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.sheet, self.photon_sheet, self.plot, self.advice, self.summary = Sheet(), Sheet(), Plot(), Text(), Text()
        self.add(self.psf, self._scene, self.sheet, sweep, self.plot)
        self.section("Plan", questions, self.photon_sheet, self.advice, expanded=False)
        self.section("More options", self._more, self.summary, expanded=False)
        self.example_button = self.button("Fill in an example", self._example, "Far-red light on an sCMOS camera")
        self.save_button = self.button("Save curves\u2026", self._save)
        self.save_plot_button = self.button("Save plot\u2026", lambda: self.save_figure(self.plot.figure, "limits.png"))
        self.pin(row(self.example_button, self.length, self.save_button, self.save_plot_button))

        self.on(self.against.changed, self._start_range)
        for form in (self.psf, self._scene, self._more, questions):
            self.on(form.changed, self._work_out)
        for signal in (*(end.changed for end in self.ends), self.log.changed):
            self.on(signal, self._work_out)
        self.on(self.length.changed, self._draw, clear=False)
        self.on(self.idle, self._drop_stale, clear=False)
        self._work_out()

    def _form(self, rows: dict[str, list[str]]) -> Form:
        fields = {label: [self.fields[name] for name in names] for label, names in rows.items()}
        return Form({label: row(*some) if len(some) > 1 else some[0] for label, some in fields.items()})

    def _example(self) -> None:
        self.psf.model.value = "airy"
        for name, value in _EXAMPLE.items():
            (self.psf.fields | self.fields)[name].value = value

    def _start_range(self) -> None:
        first, last = self.ends
        with QSignalBlocker(first), QSignalBlocker(last), QSignalBlocker(self.log):
            first.value, last.value, self.log.value = _RANGES[self.against.value]
        self._work_out()

    def _offered(self) -> list[str]:
        """The fields that count with this PSF and this number of emitters. The others are hidden or greyed."""
        deep, pair = self.psf.model.value not in ("airy", "gaussian"), bool(self.fields["distance"].text().strip())
        counts = dict.fromkeys(_FIELDS, True) | {"z": deep, "angle": pair, "tilt": pair and deep}
        self._scene.show_row(self.fields["z"], deep)
        for name, field in self.fields.items():
            field.setEnabled(counts[name])
        names = [name for name in _FIELDS if counts[name]]
        words = {name: field.toolTip() for name, field in (self.fields | self.psf.fields).items()}
        self.against.offer({words[name]: name for name in _RANGES if name in (*names, *self.psf.names)})
        return names

    def _work_out(self) -> None:
        names = self._offered()
        self.abandon()
        self.set_commands()
        self._stale = True
        started = self.psf.filled and bool(self.fields["pixel_size"].text().strip())
        self.example_button.setVisible(not started)
        try:
            if started:
                return self._start({name: value for name in names if (value := self.fields[name].value) is not None})
            self.say("Describe the PSF and give the pixel size, or start from an example.")
        finally:
            self._drop_stale()

    def _drop_stale(self) -> None:
        """The answers to other numbers are not left beside a complaint about these."""
        if self._stale and not self.busy:
            self._show(None)

    def _start(self, numbers: dict[str, Any]) -> None:
        optics, scene, noise = self.psf.flags(), SetupOptions(**numbers), self.noise.value
        setup, target, best_pixel = scene.setup(optics.psf()), self.target.value, self.best_pixel.value
        known = [name for name, check in self.known.items() if check.value]
        free = tuple(name for name in setup.unknowns() if name not in known) if known else None
        first, last = (end.needed() for end in self.ends)
        steps = 21 if self.against.value != "box" else max(abs(round(last - first)) + 1, 2)
        against = _AT_FOCUS.get(self.against.value) if optics.model == "astigmatic" else None
        sweep = f"{against or self.against.value}={first:.12g}:{last:.12g}:{steps}{':log' * self.log.value}"
        options = self.psf.options() | numbers | {"free": free, "noise": noise, "target": target}
        words = command("limits", **options, best_pixel_size=best_pixel, sweep=sweep)

        def work(progress: Progress) -> Answers:
            limits = theory.limits(setup, free, noise)
            photons = None if target is None else theory.needed(setup, target, "photons", free, noise)
            advice = theory.best_pixel_size(setup, free, noise).advice(setup) if best_pixel else ""
            try:
                swept = parse_sweep(sweep, optics, scene)
                curves = theory.sweep_limits(setup, swept.name, swept.values, free, noise, progress=progress)
            except ValueError as error:
                return Answers(setup, limits, photons, advice, error)
            return Answers(setup, limits, photons, advice, swept.as_typed(curves))

        def done(answers: Answers) -> None:
            self._show(answers)
            if isinstance(answers.sweep, ValueError):
                reason = str(answers.sweep).replace(f"--sweep {sweep!r}", "the range")
                raise InputError(f"No plot against {self.against.currentText()}: {reason}")
            self.set_commands(words)

        self.run("Working it out", work, done)

    def _show(self, answers: Answers | None) -> None:
        self.answers, self._stale = answers, False
        self.sheet.show_table(
            answers and answers.limits.filter(LENGTHS).rename(index=TITLES), "Standard deviation (nm)"
        )
        photons = None if answers is None or answers.photons is None else answers.photons.rename(index=TITLES)
        self.photon_sheet.show_table(photons, "Photons needed")
        self.advice.setText(answers.advice if answers else "")
        self.summary.setText(describe(answers.setup) if answers else "")
        curves = self._curves()
        for button in (self.save_button, self.save_plot_button):
            button.setEnabled(curves is not None)
        lengths = [] if curves is None else shown_lengths(curves)
        with QSignalBlocker(self.length):
            self.length.offer({f"Plot {name}": name for name in reversed(lengths)})
        self.length.setVisible(len(lengths) > 1)
        self._draw()

    def _curves(self) -> pd.DataFrame | None:
        return None if self.answers is None or isinstance(self.answers.sweep, ValueError) else self.answers.sweep

    def _draw(self) -> None:
        curves = self._curves()
        drawn = self.answers and curves is not None and draw_beside_spot(curves, self.length.value, self.answers.setup)
        self.plot.show_figure(drawn or None)

    def _save(self) -> None:
        curves = self._curves()
        if path := dialogs.save_path(self, "Save the curves", "limits.csv", ("CSV (*.csv)", "Parquet (*.parquet)")):
            write(curves, path, overwrite=True)
            self.say(f"Saved {path}")
