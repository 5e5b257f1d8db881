"""A setting is declared once, and appears everywhere."""

from dataclasses import fields
from inspect import signature

import pytest

import punctum as pt
from punctum.cli.program import build_program
from punctum.options.declaration import options_in
from punctum.options.localizing import LocalizeSettings
from scenes.spots import UNKNOWN, record

NAMES = {field.name for field in fields(LocalizeSettings)}


def test_every_setting_is_an_option_of_the_command():
    options = {parameter.name: parameter.opts for parameter in build_program("localize").commands["localize"].params}
    declared = options_in(LocalizeSettings)
    assert {setting.name for setting in declared} == NAMES
    for setting in declared:
        assert options[setting.name] == [f"--{setting.flag.replace('_', '-')}"]


@pytest.mark.parametrize("function", [pt.localize, pt.localize_to_file])
def test_every_setting_is_a_documented_keyword(function):
    parameters = signature(function).parameters
    for field in fields(LocalizeSettings):
        assert parameters[field.name].default == field.default
        assert f"\n{field.name}\n" in function.__doc__


def test_every_setting_is_in_the_record():
    table = pt.localize(record()[0], UNKNOWN, frames=(0, 2))
    assert table.attrs["settings"].keys() >= NAMES
