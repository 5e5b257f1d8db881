// Compiles the fitter for the Airy and Born-Wolf patterns.
#include "kernels/fitter.hpp"

namespace punctum {

PUNCTUM_FIT_MODEL(FixedAiry);
PUNCTUM_FIT_MODEL(ScaledAiry);
PUNCTUM_FIT_MODEL(FixedBornWolf);
PUNCTUM_FIT_MODEL(ScaledBornWolf);

}  // namespace punctum
