"""Formats that are read through the libraries of the `formats` extra."""
