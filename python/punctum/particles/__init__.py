"""Many copies of one structure: finding them, averaging them, and fitting rings to them."""

import lazy_loader

# The public names are listed in __init__.pyi. Rings need none of the trees and rotations that the others load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
