"""One module a topic. Its `run()` yields the rows of the table."""
