"""The paragraph for a paper's methods: only what the table records, and what the report did."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from punctum import __version__
from punctum.localization.summary import describe_camera, describe_psf
from punctum.reporting.analysis import Analysis
from punctum.reporting.words import by_axis, figure, listed

_PAPERS = {
    "Abraham et al., 2009": ("Opt. Express 17, 23352", "10.1364/OE.17.023352"),
    "Culley et al., 2018": ("Nat. Methods 15, 263", "10.1038/nmeth.4605"),
    "Endesfelder et al., 2014": ("Histochem. Cell Biol. 141, 629", "10.1007/s00418-014-1192-3"),
    "Huang et al., 2008": ("Science 319, 810", "10.1126/science.1153529"),
    "Li et al., 2018": ("Nat. Methods 15, 367", "10.1038/nmeth.4661"),
    "Ma et al., 2024": ("Sci. Adv. 10, eadm7765", "10.1126/sciadv.adm7765"),
    "Nieuwenhuizen et al., 2013": ("Nat. Methods 10, 557", "10.1038/nmeth.2448"),
    "Ober et al., 2004": ("Biophys. J. 86, 1185", "10.1016/S0006-3495(04)74193-4"),
}
_PSF_PAPERS = {"spline": "Li et al., 2018", "astigmatic": "Huang et al., 2008", "width_curves": "Huang et al., 2008"}
_NOISE = {
    "poisson": "Poisson noise",
    "poisson_gaussian": "Poisson noise with Gaussian read noise",
    "shifted_poisson": "Poisson noise shifted by the read variance",
    "emccd": "the noise of an EMCCD",
    "excess_noise": "Poisson noise with an EMCCD's excess variance",
}


@dataclass(frozen=True)
class Methods:
    """Each reference is its authors and year, its journal, and its DOI."""

    text: str
    references: list[tuple[str, str, str]]

    def __str__(self) -> str:
        return "\n".join([self.text, "", *(f"{who}. {where}. doi:{doi}" for who, where, doi in self.references)])


def methods_of(seen: Analysis) -> Methods:
    parts: list[Callable[[Analysis], Iterator[str]]] = [_origin, _earlier_steps, _drift, _measures]
    text = " ".join(sentence for part in parts for sentence in part(seen)).replace("+-", "±")
    return Methods(text, [(who, *paper) for who, paper in _PAPERS.items() if who in text])


def _origin(seen: Analysis) -> Iterator[str]:
    attrs = seen.attrs
    if not seen.own:
        source = (attrs.get("source") or {}).get("format")
        origin = f", read from a table in {source} format," if source else ""
        yield f"{len(seen.table):,} localizations{origin} were analysed with punctum {__version__}."
        return
    settings = attrs["settings"]
    (start, stop), (_, _, width, height), box = settings["frames"], settings["region"], settings["box"]
    yield f"{stop - start:,} frames of {height} x {width} pixels were analysed with punctum {attrs['version']}."
    for channel, record in ({f" of channel {name}": own for name, own in seen.records.items()} or {"": attrs}).items():
        yield f"Camera{channel}: {describe_camera(record)}."
        paper = _PSF_PAPERS.get(record["psf"]["type"])
        yield f"PSF{channel}: {describe_psf(record)}{f', after {paper}' if paper else ''}."
    yield (
        f"Spots were detected by a likelihood-ratio test, set to {settings['false_rate']:g} false detections per pixel "
        f"and frame, and fitted in {box} x {box} pixels by maximum likelihood (Abraham et al., 2009) for "
        f"{listed(settings['free'])}, under {_NOISE.get(settings['noise'], settings['noise'])}."
    )
    yield "Overlapping spots were fitted together." if settings.get("overlap") else "Each spot was fitted alone."
    yield (
        f"This gave {attrs['summary']['kept']:,} localizations, with standard errors from the Fisher information "
        "(Ober et al., 2004)."
    )


def _earlier_steps(seen: Analysis) -> Iterator[str]:
    attrs = seen.attrs
    if selection := attrs.get("selection"):
        yield f"Only those with {listed(step['condition'] for step in selection)} were kept."
    if scale := attrs.get("error_scale"):
        yield f"The errors were multiplied by {listed(f'{by:.2f} in {axis}' for axis, by in scale.items())}."
    for done in attrs.get("registration", ()):
        moved = "Positions were" if done["channel"] is None else f"Channel {done['channel']} was"
        yield (
            f"{moved} registered on {done['beads']:,} beads ({done['model']} map), with a median error of "
            f"{figure(done['error'])} nm on beads left out of the fit."
        )
    if merge := attrs.get("merge"):
        yield f"The frames of each blink were merged, across gaps of up to {merge['max_gap']}."


def _drift(seen: Analysis) -> Iterator[str]:
    how = (
        "on the localizations, by coincidences between stretches of time (after Ma et al., 2024) and then by a "
        "smooth maximum-likelihood curve"
    )
    if seen.corrected_before:
        on_beads = seen.attrs["undrift"]["method"] == "fiducials"
        yield f"Drift was measured {'on fiducial beads' if on_beads else how}, and subtracted."
    elif seen.drift is None:
        yield "Drift was not measured, and not corrected here."
    elif not seen.drift_sizes:
        yield f"Drift was sought {how}; none was found."
    else:
        done = "and subtracted" if seen.corrected else "but not subtracted"
        yield f"Drift of {by_axis(seen.drift_sizes)} was measured {how}, {done}."
    record = seen.attrs["undrift"] if seen.corrected_before else seen.table.attrs.get("undrift", {})
    if aligned := [later["name"] for later in record.get("rounds", ())[1:] if later["shift"]]:
        yield f"Later rounds ({listed(aligned)}) were aligned to the first by cross-correlation."


def _measures(seen: Analysis) -> Iterator[str]:
    if seen.picture:
        width = f"of sigma {figure(seen.sigma)} nm" if seen.sigma else "as wide as its error"
        drawn = f"each localization as a Gaussian {width}" if seen.sigma or seen.points.errors else "a histogram"
        yield f"The picture shows {drawn}, on {seen.picture.grid.step[0]:g} nm pixels."
    if seen.frc:
        yield (
            f"The resolution was {figure(seen.frc.resolution)} nm by Fourier ring correlation at a threshold of 1/7 "
            "(Nieuwenhuizen et al., 2013), with halves that divide no blink."
        )
    if seen.nena:
        yield (
            f"The precision was {figure(seen.nena.precision)} nm by nearest-neighbour analysis "
            "(Endesfelder et al., 2014)."
        )
    if seen.error_bars:
        spreads = listed(f"{by:.2f} in {axis}" for axis, by in seen.error_bars.spread.items())
        yield f"Between successive frames, the scatter over the stated error was {spreads}."
    if seen.artifacts:
        yield (
            "The blurred picture was held against the movie's mean (after Culley et al., 2018); their correlation was "
            f"{seen.artifacts.score:.3f}, and {seen.artifacts.flagged:.1%} of the field disagreed beyond the noise."
        )
