"""Molecules that are fixed to the sample, in a movie.

A `channel` is read in stretches of frames. The `spots` of each stretch's sum show where the molecules are and give the
`drift`, and `photometry` solves for each molecule's photons in each frame.
"""
