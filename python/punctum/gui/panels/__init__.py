"""A module for each tab of the window, with the parts that only that tab uses."""
