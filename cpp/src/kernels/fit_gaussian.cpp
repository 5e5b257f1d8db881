// Compiles the fitter for the plain Gaussians.
#include "kernels/fitter.hpp"

namespace punctum {

PUNCTUM_FIT_MODEL(FixedGaussian);
PUNCTUM_FIT_MODEL(RoundGaussian);
PUNCTUM_FIT_MODEL(EllipticalGaussian);

}  // namespace punctum
