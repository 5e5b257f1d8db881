from .learning import Learning as Learning
from .learning import learn_psf as learn_psf
from .procedure import calibrate as calibrate
from .result import Calibration as Calibration
