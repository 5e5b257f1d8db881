"""How sharp a table is, and whether its error bars are true, measured on the table itself."""

from punctum.resolution.error_bars import ErrorBarCheck, check_error_bars
from punctum.resolution.precision import Nena, nena
from punctum.resolution.rings import Frc, frc

__all__ = ["ErrorBarCheck", "Frc", "Nena", "check_error_bars", "frc", "nena"]
