// Compiles the fitter for the models that tell z from their shape.
#include "kernels/fitter.hpp"

namespace punctum {

PUNCTUM_FIT_MODEL(Astigmatic);
PUNCTUM_FIT_MODEL(TurnedAstigmatic);
PUNCTUM_FIT_MODEL(Spline);

}  // namespace punctum
