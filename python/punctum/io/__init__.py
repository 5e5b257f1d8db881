"""Files in and out. Other programs' conventions are converted here and nowhere else.

`movies`, `hyperstack`, `tables`, `traces`, `psfs` and `picks` each handle one kind of content. The other modules are
what they share: the readers of containers (`delimited`, `matlab`, `yaml_scalars`), the types of `columns`, the
spellings of `units`, the user's `naming` of columns, the sidecars `beside` a file, and the rules on `output`, `sizes`,
`pixel_sizes`, `versions` and `failures`.
"""
