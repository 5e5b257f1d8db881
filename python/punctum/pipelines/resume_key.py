"""The key under which a run keeps its finished frames. Another run takes them up only if it has the same."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from punctum.io.output import stamp
from punctum.localization.job import Job
from punctum.psf import Psf

_KEY_LENGTH = 16  # hexadecimal digits; it is part of each piece's name


def resume_key(job: Job, growing: bool) -> str:
    """It covers every setting in the record and every field of the localizers, so no new one can be forgotten.

    The last frame is left out, so that a run can be continued. So are the files of a movie that is still `growing`.
    """
    digest = hashlib.sha256()
    for run in job.runs:
        record = run.record()
        settings = {**record["settings"], "frames": run.start}
        files = [] if growing else [[path.name, *stamp(path)] for path in run.source.stored.files]
        first_frame = run.source.checksums(0, 1)
        for part in _as_bytes(
            [record["version"], settings, run.channel, run.localizer, run.foresight, files, first_frame]
        ):
            digest.update(part)
    return digest.hexdigest()[:_KEY_LENGTH]


def _as_bytes(value: Any) -> Iterator[bytes]:
    if isinstance(value, Psf):
        yield from _as_bytes(value.describe())  # which holds a checksum of any table
    elif isinstance(value, np.ndarray):
        yield value.tobytes()
    elif is_dataclass(value):
        yield from _as_bytes({field.name: getattr(value, field.name) for field in fields(value)})
    elif isinstance(value, Mapping):
        yield from _as_bytes(list(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _as_bytes(item)
    else:
        yield f"{value!r};".encode()
