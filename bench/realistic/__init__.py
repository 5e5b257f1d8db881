"""Samples like real ones, and their scores. The benchmark and the tests share them."""
