"""Keeps text from running as a formula when a spreadsheet opens a CSV."""

import pyarrow as pa
import pyarrow.compute as pc

# Text that starts like a formula gets an apostrophe. So does such text that already has some, to keep them apart.
_FORMULA = r"('*(?:\s*[=+\-@]|[\t\r]))"


def protect(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^{_FORMULA}", r"'\1", max_replacements=1)


def unprotect(text: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(text, "'")).as_py():  # far quicker than the pattern
        return text
    return pc.replace_substring_regex(text, f"^'{_FORMULA}", r"\1", max_replacements=1)
