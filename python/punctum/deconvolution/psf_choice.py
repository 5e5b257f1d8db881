"""The PSF to deconvolve with, from the options that describe one."""

from dataclasses import replace

from punctum.errors import Argument, InputError, Message
from punctum.io.hyperstack import Hyperstack, read_hyperstack
from punctum.io.movies.formats import is_movie
from punctum.options.psf import PsfOptions
from punctum.psf import Psf

_WHAT_TO_GIVE = Message(
    Message("give either a file as ", Argument("psf"), ", or the optics: "),
    Message(Argument("wavelength"), " and ", Argument("na"), " (and ", Argument("index"), " in 3D), "),
    Message("or ", Argument("sigma")),
)


def choose_psf(options: PsfOptions, *, is_volume: bool) -> Psf | Hyperstack:
    """As `PsfOptions.psf`, but the file may also be an image of the PSF or of a bead.

    An Airy pattern has no depth, so for a volume the optics stand for Born and Wolf's model unless another is named.
    """
    if options == PsfOptions():
        raise InputError(_WHAT_TO_GIVE)
    if options.file and is_movie(options.file):
        if options != PsfOptions(file=options.file):
            raise InputError(_WHAT_TO_GIVE)
        return read_hyperstack(options.file)
    is_airy_by_default = not (options.model or options.file) and options.kind == "airy"
    if is_volume and is_airy_by_default and options.index is not None:
        options = replace(options, model="born-wolf")
    return options.psf()
