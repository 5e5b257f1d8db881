from .averaging import Average as Average
from .averaging import average as average
from .figures import particle_figure as particle_figure
from .finding import describe_particles as describe_particles
from .finding import find_particles as find_particles
from .ring_result import Rings as Rings
from .rings import fit_rings as fit_rings
