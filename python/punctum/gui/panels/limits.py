"""The Limits panel: how precise a position or a distance can be."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd
from napari import Viewer
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QLabel, QSizePolicy

from punctum import theory
from punctum.errors import Argument, InputError, spelled
from punctum.gui import dialogs
from punctum.gui.commands import command
from punctum.gui.widgets.fields import Check, Choice, Form, Number, Text, row
from punctum.gui.widgets.fit_form import noise_choice
from punctum.gui.widgets.panel import Panel
from punctum.gui.widgets.plot import Plot
from punctum.gui.widgets.psf_form import PsfForm
from punctum.gui.widgets.sheet import Sheet
from punctum.io.tables import write
from punctum.options.declaration import as_typed
from punctum.options.setup import SetupOptions, describe, parse_sweep
from punctum.support import checks
from punctum.support.types import Progress
from punctum.theory.figures import draw_beside_spot, shown_lengths
from punctum.theory.planning import LENGTHS, TITLES


class _Axis(NamedTuple):
    """A number that can be plotted against: the words for it, and the range that its plot starts out with."""

    words: str
    start: float
    end: float
    is_logarithmic: bool = False


_AXES = {
    "photons": _Axis("photons", 100, 10_000, is_logarithmic=True),
    "background": _Axis("background", 1, 1000, is_logarithmic=True),
    "pixel_size": _Axis("pixel size", 40, 250),
    "read_noise": _Axis("read noise", 0, 10),
    "em_gain": _Axis("EM gain", 2, 1000, is_logarithmic=True),
    "distance": _Axis("distance", 5, 500, is_logarithmic=True),
    "angle": _Axis("angle", 0, 90),
    "tilt": _Axis("tilt", 10, 90),
    "z": _Axis("z", -400, 400),
    "x": _Axis("x", -100, 100),
    "y": _Axis("y", -100, 100),
    "box": _Axis("box", 3, 43),
    "exposure": _Axis("exposure", 0.001, 1, is_logarithmic=True),
    "diffusion": _Axis("diffusion", 0.01, 30, is_logarithmic=True),
    "magnification": _Axis("magnification", 40, 160),
    "wavelength": _Axis("wavelength", 400, 800),
    "na": _Axis("NA", 0.7, 1.3),
    "index": _Axis("refractive index", 1.45, 1.8),
    "sigma": _Axis("sigma", 80, 300),
    "sigma_y": _Axis("sigma in y", 80, 300),
    "gamma": _Axis("focus in x", 100, 500),
    "depth": _Axis("depth of focus", 200, 800),
}
_HINTS = {  # the fields of a `Setup` that are offered, and what each stands for while it is empty
    "pixel_size": "in the sample",
    "photons": "1000",
    "background": "0 a pixel",
    "read_noise": "0 electrons",
    "em_gain": "1",
    "z": "0, in focus",
    "distance": "one emitter",
    "angle": "0\u00b0 from x",
    "tilt": "90\u00b0 from z",
    "x": "0, the centre",
    "y": "0, the centre",
    "box": "holds the spot",
    "exposure": "to plot against it",
    "diffusion": "at rest",
    "magnification": "to plot against it",
}
_MAIN_ROWS = {
    "Pixel size (nm)": ["pixel_size"],
    "Photons, backgr.": ["photons", "background"],
    "Read noise, EM": ["read_noise", "em_gain"],
    "z (nm)": ["z"],
    "Pair, apart (nm)": ["distance"],
}
_MORE_ROWS = {
    "Pair's angle, tilt": ["angle", "tilt"],
    "x, y (nm)": ["x", "y"],
    "Box (pixels)": ["box"],
    "Exposure (s)": ["exposure"],
    "Diffusion (\u00b5m\u00b2/s)": ["diffusion"],
    "Magnification": ["magnification"],
}
_LABELS = {"target": "To reach (nm)", "noise": "Noise law", "read_noise": "", "em_gain": ""}  # those two share a label
_AT_FOCUS = {"sigma": "sigma0_x", "sigma_y": "sigma0_y"}  # an astigmatic PSF's names for them
_EXAMPLE = {"wavelength": 670, "na": 1.45, "pixel_size": 108, "photons": 1000, "background": 10, "read_noise": 1.5}
_STEPS = 21  # of a plot; more would be smoother, and slower to follow each change


@dataclass(frozen=True, kw_only=True)
class Answers:
    setup: theory.Setup
    limits: pd.DataFrame
    photons: pd.DataFrame | None
    advice: str
    curves: pd.DataFrame | None
    why_no_curves: InputError | None


class LimitsPanel(Panel):
    """Works everything out anew whenever a field changes."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, labels=_LABELS)
        self.answers: Answers | None = None
        self._is_stale = False
        self._make_fields()
        self._lay_out()
        self.on(self.against.changed, self._start_range)
        for form in (self.psf, self._scene, self._more, self._questions, *self.ends, self.log):
            self.on(form.changed, self._work_out)
        self.on(self.length.changed, self._draw, clear=False)
        self.on(self.idle, self._drop_stale, clear=False)
        self._work_out()

    def _make_fields(self) -> None:
        self.psf = PsfForm()
        self.fields = {
            name: Number(hint=hint, is_whole=name == "box", tip=_AXES[name].words, called=f"the {_AXES[name].words}")
            for name, hint in _HINTS.items()
        }
        self.noise = noise_choice()
        self.known = {name: Check(name, tip="Known, and so not fitted") for name in ("photons", "background")}
        self.target = Number(hint="How many photons?")
        self.best_pixel = Check("Which pixel size is best?")

        self.against = Choice()
        self.against.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.ends = (
            Number(hint="from", called="the start of the plot"),
            Number(hint="to", called="the end of the plot"),
        )
        for end in self.ends:
            end.setFixedWidth(end.fontMetrics().horizontalAdvance("000000"))
        self.log = Check("log")
        self.length = Choice(tip="Whose standard deviation")

    def _lay_out(self) -> None:
        self._scene = self._form(_MAIN_ROWS)
        self._more = self._form(_MORE_ROWS)
        self._more.add(_LABELS["noise"], self.noise)
        self._more.add("Known", row(*self.known.values()))
        self._questions = Form({_LABELS["target"]: self.target, "": self.best_pixel})
        self.sheet = Sheet()
        self.photon_sheet = Sheet()
        self.plot = Plot()
        self.advice = Text()
        self.summary = Text()
        sweep = row(QLabel("Plot against"), self.against, *self.ends, self.log)
        self.add(self.psf, self._scene, self.sheet, sweep, self.plot)
        self.section("Plan", self._questions, self.photon_sheet, self.advice, is_expanded=False)
        self.section("More options", self._more, self.summary, is_expanded=False)
        self.example_button = self.button("Fill in an example", self._example, "Far-red light on an sCMOS camera")
        self.save_button = self.button("Save curves\u2026", self._save)
        self.save_plot_button = self.button("Save plot\u2026", lambda: self.save_figure(self.plot.figure, "limits.png"))
        self.pin(row(self.example_button, self.length, self.save_button, self.save_plot_button))

    def _form(self, rows: dict[str, list[str]]) -> Form:
        form = Form()
        for label, names in rows.items():
            fields = [self.fields[name] for name in names]
            form.add(label, row(*fields) if len(fields) > 1 else fields[0])
        return form

    def _example(self) -> None:
        self.psf.model.value = "airy"
        for name, value in _EXAMPLE.items():
            (self.psf.fields | self.fields)[name].value = value

    def _start_range(self) -> None:
        axis = _AXES[self.against.value]
        first, last = self.ends
        with QSignalBlocker(first), QSignalBlocker(last), QSignalBlocker(self.log):
            first.value = axis.start
            last.value = axis.end
            self.log.value = axis.is_logarithmic
        self._work_out()

    def _offer_fields(self) -> list[str]:
        """Hides or greys the fields that do not count with this PSF and number of emitters, and names the others."""
        has_z = self.psf.model.value not in ("airy", "gaussian")
        is_pair = self.fields["distance"].is_filled
        counts = dict.fromkeys(self.fields, True) | {"z": has_z, "angle": is_pair, "tilt": is_pair and has_z}
        counts["diffusion"] = not (has_z or is_pair)
        self._scene.show_row(self.fields["z"], has_z)
        for name, field in self.fields.items():
            field.setEnabled(counts[name])
        names = [name for name in self.fields if counts[name]]
        variable = {*names, *self.psf.names}
        if self.psf.model.value == "airy":
            variable.discard("index")  # it only bounds the NA
        self.against.offer({axis.words: name for name, axis in _AXES.items() if name in variable})
        return names

    def _work_out(self) -> None:
        names = self._offer_fields()
        self.abandon()
        self.set_commands()
        self._is_stale = True
        is_described = self.psf.is_filled and self.fields["pixel_size"].is_filled
        self.example_button.setVisible(not is_described)
        try:
            if is_described:
                self._start({name: self.fields[name].value for name in names if self.fields[name].is_filled})
            else:
                self.say("Describe the PSF and give the pixel size, or start from an example.")
        finally:
            self._drop_stale()

    def _drop_stale(self) -> None:
        """The answers to other numbers are not left beside a complaint about these."""
        if self._is_stale and not self.is_busy:
            self._show(None)

    def _sweep_text(self) -> str:
        """The plot's axis and range, as `parse_sweep` reads them."""
        name = self.against.value
        first, last = (end.needed() for end in self.ends)
        steps = _STEPS
        if name == "box":
            steps = max(abs(round(last - first)) + 1, 2)  # one for each whole number
        if self.psf.model.value == "astigmatic":
            name = _AT_FOCUS.get(name, name)
        text = f"{name}={first:.12g}:{last:.12g}:{steps}"
        return f"{text}:log" if self.log.value else text

    def _start(self, numbers: dict[str, Any]) -> None:
        optics = self.psf.options()
        diffusion = numbers.pop("diffusion", None)
        scene = SetupOptions(**numbers)
        setup = replace(scene.setup(optics.psf()), diffusion=diffusion)
        noise = self.noise.value
        target = self.target.value
        wants_best_pixel = self.best_pixel.value
        known = [name for name, check in self.known.items() if check.value]
        free = tuple(name for name in setup.unknowns() if name not in known) if known else None
        if target is not None:
            checks.number("target", target, above=0)
        sweep = self._sweep_text()
        questions = {"free": free, "noise": noise, "target": target, "best_pixel_size": wants_best_pixel}
        words = command("limits", **as_typed(optics), **as_typed(scene), diffusion=diffusion, **questions, sweep=sweep)

        def work(progress: Progress) -> Answers:
            limits = theory.limits(setup, free, noise)
            photons = None if target is None else theory.needed(setup, target, "photons", free, noise)
            advice = theory.best_pixel_size(setup, free, noise).advice(setup) if wants_best_pixel else ""
            curves = None
            why_no_curves = None
            try:
                swept = parse_sweep(sweep, optics, scene)
                table = theory.sweep_limits(setup, swept.name, swept.values, free, noise, progress=progress)
                curves = swept.as_typed(table)
            except InputError as error:
                why_no_curves = error
            return Answers(
                setup=setup, limits=limits, photons=photons, advice=advice, curves=curves, why_no_curves=why_no_curves
            )

        def done(answers: Answers) -> None:
            self._show(answers)
            if answers.why_no_curves is not None:
                reason = spelled(answers.why_no_curves, self._spell_in_plot)
                raise InputError(f"No plot against {self.against.currentText()}: {reason}")
            self.set_commands(words)

        self.run("Working it out", work, done)

    def _spell_in_plot(self, argument: Argument) -> str:
        """The user never sees the text of a sweep, but only its range."""
        return "the range" if argument.name == "sweep" else self.speller(argument)

    def _show(self, answers: Answers | None) -> None:
        self.answers = answers
        self._is_stale = False
        limits = None
        photons = None
        if answers is not None:
            limits = answers.limits.filter(LENGTHS).rename(index=TITLES)
            if answers.photons is not None:
                photons = answers.photons.rename(index=TITLES)
        self.sheet.show_table(limits, "Standard deviation (nm)")
        self.photon_sheet.show_table(photons, "Photons needed")
        self.advice.setText(answers.advice if answers else "")
        self.summary.setText(describe(answers.setup) if answers else "")

        curves = answers.curves if answers else None
        for button in (self.save_button, self.save_plot_button):
            button.setEnabled(curves is not None)
        lengths = [] if curves is None else shown_lengths(curves)
        with QSignalBlocker(self.length):
            self.length.offer({f"Plot {name}": name for name in reversed(lengths)})
        self.length.setVisible(len(lengths) > 1)
        self._draw()

    def _draw(self) -> None:
        if self.answers is None or self.answers.curves is None:
            self.plot.show_figure(None)
        else:
            self.plot.show_figure(draw_beside_spot(self.answers.curves, self.length.value, self.answers.setup))

    def _save(self) -> None:
        assert self.answers is not None
        curves = self.answers.curves
        if path := dialogs.save_path(self, "Save the curves", "limits.csv", dialogs.MEASUREMENTS):
            write(curves, path, overwrite=True)
            self.say(f"Saved {path}")
