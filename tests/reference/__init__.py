"""A plain float64 NumPy twin of the engine: slow, short, and sharing no code with it."""
