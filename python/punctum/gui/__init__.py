"""The napari plugin. Importing this package loads no Qt; its modules do.

`panel`, `fields`, `plot`, `dialogs`, `layers` and `commands` are what the panels are built from. Panels hold no
numerical logic: they call the library, and show the command line that does the same.
"""
