"""Each module here is one command: a function with the module's name, whose docstring is its help.

A parameter is an option, or a group from `punctum.options`. The function imports the library inside itself, so that
``--help`` stays quick, and claims its files from an `Outputs` before it starts the work. They get their names
when the function returns, so it cannot read them back.
"""
