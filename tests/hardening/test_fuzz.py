"""Damaged files and absurd numbers give a result or one clear error, in little memory.

PUNCTUM_FUZZ_ROUNDS=2000 makes a long campaign, and adds the commands' options. A fault names its sample and seed:
from the folder tests, `python -m hardening.fuzz 1 SEED SAMPLE` repeats it.
"""

import os

import pytest

from hardening.confinement import faults_of, linux_only, verdict
from punctum.errors import InputError

ROUNDS = os.environ.get("PUNCTUM_FUZZ_ROUNDS")


@linux_only
def test_damaged_files():
    assert faults_of("fuzz", ROUNDS or 30) == []


@linux_only
def test_absurd_arguments_and_stray_values():
    assert faults_of("absurd") == []


@linux_only
@pytest.mark.skipif(not ROUNDS, reason="PUNCTUM_FUZZ_ROUNDS is not set")
def test_absurd_options():
    assert faults_of("absurd_options") == []


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        (KeyError("a.tif"), "an internal error"),
        (ValueError("a.tif"), "an internal error"),
        (MemoryError(), "it takes too much memory"),
        (InputError("a.tif\nis bad"), "not one short line"),
        (InputError("bad"), "it does not name a.tif"),
    ],
)
def test_the_judge_tells_each_fault(error, fault):
    def fail():
        raise error

    assert verdict(fail, "a.tif").startswith(fault)
