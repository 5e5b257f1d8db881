"""Benchmarks of punctum beside its peers. Run them with `python -m bench`."""
