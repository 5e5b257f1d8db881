"""Groups of options, each declared once. The command line and the window are derived from these declarations.

Nothing here imports NumPy or the library until it is used, so that ``punctum --help`` stays quick.
"""
