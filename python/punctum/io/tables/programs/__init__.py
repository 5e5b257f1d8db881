"""Other programs' tables.

A reader returns a `SourceTable`, the table as the file has it with the conventions of its program, and `standardize`
turns that into ours. A writer starts from an `Export`, our table as plain numbers.
"""
