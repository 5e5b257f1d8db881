"""Many copies of one structure: finding them, averaging them, and fitting rings to them."""

from punctum.particles.averaging import Average, average
from punctum.particles.figures import particle_figure
from punctum.particles.finding import describe_particles, find_particles
from punctum.particles.ring_result import Rings
from punctum.particles.rings import fit_rings

__all__ = ["Average", "Rings", "average", "describe_particles", "find_particles", "fit_rings", "particle_figure"]
