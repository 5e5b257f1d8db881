"""From stacks of bead images to a 3D PSF.

`procedure` runs the steps, most of them through `measurement`: `detection` finds the beads, `beads` cuts them out,
`sweep` picks the slices that are in step, `averaging` aligns them to a `template` and averages them, `halves` looks for
a second focal plane, `widths` measures the average, and `refit` tries the PSF on the beads. `result` holds what was
seen, for `figure`. `bead_pupil` fits a vectorial PSF, and `joint` measures two channels at once.

`learning` refines a vectorial PSF on a movie: `blink_sample` cuts spots out, and `blink_pupil` fits the pupil to them.
"""

import lazy_loader

# The public names are listed in __init__.pyi. Beads do not need all that learning loads.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
