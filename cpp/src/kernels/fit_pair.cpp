// Compiles the fitter for a pair of emitters.
#include "kernels/fitter.hpp"

namespace punctum {

PUNCTUM_FIT_MODEL(Pair);

}  // namespace punctum
