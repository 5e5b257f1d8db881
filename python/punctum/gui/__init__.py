"""The napari plugin. Importing this package loads no Qt; its modules do.

From the top down:

- `application` and `window` start napari, and dock the panels as tabs.
- `panels` has a module for each tab, and `explore` is the tab that needs a folder.
- `widgets` has what the tabs are built from.
- `reader`, `overlays`, `layers` and `markers` turn files and results into napari's layers, and `guard` keeps the user
  from losing them.
- `dialogs`, `background`, `messages` and `commands` ask questions, run work on another thread, word errors, and write
  command lines.

The window holds no analysis: it calls the library, and shows the command line that does the same.
"""
