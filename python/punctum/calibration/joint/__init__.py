"""From stacks that show each bead in two channels to a `JointPsf`.

`procedure` measures each channel alone, `pairs` finds the map and the gap between them, and `refit` tries the result
on the beads. `result` holds what was seen, for `figure`.
"""

from punctum.calibration.joint.procedure import calibrate_jointly

__all__ = ["calibrate_jointly"]
