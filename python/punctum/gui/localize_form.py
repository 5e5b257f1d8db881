"""The settings of the Localize panel, as a run and as a command line."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari.layers import Image

from punctum.gui import layers
from punctum.gui.camera_form import CameraForm
from punctum.gui.commands import command
from punctum.gui.fields import Check, Choice, FileChoice, Form, Number, row
from punctum.imaging.camera import Camera
from punctum.io.psfs import load_psf
from punctum.localization.job import Job
from punctum.options.localizing import LocalizeSettings
from punctum.psf import Gaussian

_SPLITS = ("left-right", "left-right-mirrored", "top-bottom", "top-bottom-mirrored", "alternating")


@dataclass(frozen=True)
class Request:
    """What is to be localized, and how. It holds no widget, so any thread may start it."""

    layer: Image
    movies: dict[str | int, Any] = field(compare=False)
    path: Path | None
    choices: dict[str, Any]
    pixel_size: float
    camera: dict[str, float | None]
    sigma: float | None
    psf: Path | None
    z_scale: float | None
    widths: str | None
    frames: Any
    region: tuple[int, int, int, int] | None
    false_rate: float | None
    box: int | None
    overlap: bool
    check_camera: bool
    split: str | None

    def start(self) -> Job:
        """Measures the camera and the PSF."""
        gaussian = None if self.sigma is None else Gaussian(self.sigma)
        camera = Camera(self.pixel_size, **self.camera)
        psf = load_psf(self.psf, z_scale=self.z_scale) if self.psf else gaussian
        settings = LocalizeSettings(
            split=self.split,
            free={None: (), "one": ("sigma",), "two": ("sigma_x", "sigma_y")}[self.widths],
            frames=self.frames,
            region=self.region,
            false_rate=LocalizeSettings.false_rate if self.false_rate is None else self.false_rate,
            box=self.box,
            overlap=self.overlap,
            check_camera=self.check_camera,
        )
        return Job(self.movies, camera, psf, settings)

    def command(self) -> list[str]:
        stated = getattr(next(iter(self.movies.values())), "pixel_size", None)
        return command(
            "localize",
            self.path or "MOVIE",
            **self.choices,
            pixel_size=None if self.pixel_size == stated else self.pixel_size,
            **self.camera,
            **{name: getattr(self, name) for name in ("sigma", "psf", "z_scale", "widths", "split", "region", "box")},
            frames=self.frames and ":".join("" if end is None else str(end) for end in self.frames),
            false_rate=self.false_rate,
            no_overlap=not self.overlap,
            no_check_camera=not self.check_camera,
        )


class Settings:
    """Three forms: `camera`, `psf` and `options`."""

    def __init__(self) -> None:
        self.camera = CameraForm()
        self.sigma = Number(tip="Standard deviation of a Gaussian PSF")
        self.widths = Choice({"the same for all spots": None, "one for each spot": "one", "two for each spot": "two"})
        self.calibration = FileChoice("Open a 3D calibration", empty="None (2D). Choose\u2026")
        self.calibration.setToolTip("Ours, Picasso's, ThunderSTORM's or SMAP's. Cancel the dialog to go back to 2D.")
        self.z_scale = Number(hint="the file's", tip="For a mismatch of refractive indices")
        rows = {"Sigma (nm)": self.sigma, "Width": self.widths, "3D calibration": self.calibration}
        self.psf = Form(rows | {"Scale of z": self.z_scale})
        self.frames = [Number(hint=hint, whole=True) for hint in ("from 0", "up to the end")]
        self.region = [Number(hint=hint, whole=True) for hint in ("x", "y", "width", "height")]
        self.false_rate = Number(
            hint=f"{LocalizeSettings.false_rate:g}", tip="Per pixel and frame. A higher rate finds fainter spots."
        )
        self.box = Number(whole=True, tip="Side of the fitted square")
        self.split = Choice({"no": None} | {name.replace("-m", ", m"): name for name in _SPLITS})
        self.all_channels = Check("All the file's channels, into one table", True)
        self.overlap = Check("Fit close emitters together", True)
        self.check_camera = Check("Stop if the noise contradicts the camera", True)
        self.options = Form(
            {
                "Frames": row(*self.frames),
                "Region (pixels)": row(*self.region),
                "False spots": self.false_rate,
                "Box (pixels)": self.box,
                "Split into channels": self.split,
            }
        )
        for check in (self.all_channels, self.overlap, self.check_camera):
            self.options.add("", check)
        self.psf.changed.connect(self._arrange)
        self._arrange()

    def request(self, layer: Image, pixel_size: float) -> Request:
        known, in_3d = layers.record(layer), self.calibration.value is not None
        together = bool(known.channels) and self.all_channels.value
        start, stop = (end.value for end in self.frames)
        whole = all(side.value is None for side in self.region)
        return Request(
            layer,
            known.channels if together else {0: layers.pixels_of(layer)},
            layers.path_of(layer),
            {name: value for name, value in known.choices.items() if not (together and name == "channel")},
            pixel_size,
            self.camera.given,
            None if in_3d else self.sigma.value,
            self.calibration.value,
            self.z_scale.value if in_3d else None,
            None if in_3d else self.widths.value,
            None if start is None and stop is None else (start, stop),
            None if whole else tuple(side.needed() for side in self.region),
            self.false_rate.value,
            self.box.value,
            self.overlap.value,
            self.check_camera.value,
            self.split.value,
        )

    def show_measured(self, run: Job | None) -> None:
        """In grey, in the fields that are empty. Channels are set apart by slashes."""
        records: list[Any] = [each.record() for each in run.runs] if run else []

        def hint(values: list[Any], source: str) -> str:
            numbers = [" by ".join(f"{v:.4g}" for v in (each if isinstance(each, list) else [each])) for each in values]
            return f"{' / '.join(dict.fromkeys(numbers))} ({source})"

        hints = {
            name: hint([record["camera"][name] for record in records], records[0]["sources"][name])
            for name in self.camera.fields
            if records and all(name in record["sources"] for record in records)
        }
        self.camera.hint(hints, "none seen" if records else "to be measured")
        if records and records[0]["psf"]["type"] == "gaussian":
            self.sigma.setPlaceholderText(hint([r["psf"]["sigma"] for r in records], records[0]["sources"]["psf"]))
        else:
            self.sigma.setPlaceholderText("to be measured")
        self.box.setPlaceholderText(str(records[0]["settings"]["box"]) if records else "to suit the PSF")

    def _arrange(self) -> None:
        in_3d = self.calibration.value is not None
        for field_, shown in ((self.sigma, not in_3d), (self.widths, not in_3d), (self.z_scale, in_3d)):
            self.psf.show_row(field_, shown)
