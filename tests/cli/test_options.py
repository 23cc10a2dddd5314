"""The command line types out defaults and choices, so that `--help` imports nothing heavy.

These tests hold them to the settings and the public functions, where they are declared.
"""

import inspect
import re
import typing

import click
import pytest

from curation import workflow
from curation.cli import main
from curation.workflow.stages import STAGES

# What the command line handles itself.
NOT_KEYWORDS = {"as_json", "workspace", "workers", "scheduler"}


def declared(name):
    """The type and the default of each of a command's options."""
    if name == "predict":
        from curation.pipeline import Pipeline, predict

        functions = [Pipeline.__init__, predict]
    elif name == "demo":
        from curation.demo import demo

        functions = [demo]
    else:
        functions = [getattr(workflow, name.replace("-", "_"))]
    found = {}
    for function in functions:
        for parameter in inspect.signature(function).parameters.values():
            assert parameter.kind is not parameter.VAR_KEYWORD, f"{name} takes **{parameter.name}"
            found[parameter.name] = parameter.annotation, parameter.default
    settings = [stage.settings for stage in STAGES if stage.name == name]
    if name == "train":
        from curation.training.settings import TrainSettings

        settings = [TrainSettings]
    for each in settings:
        found |= {
            key: (field.annotation, None if field.is_required() else field.default)
            for key, field in each.model_fields.items()
            if key in found
        }
    return found


def literals(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return set(typing.get_args(annotation))
    return {value for part in typing.get_args(annotation) for value in literals(part)}


def as_typed(value):
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def options_of(name):
    parameters = main.commands[name].params
    return [each for each in parameters if each.name not in NOT_KEYWORDS]


@pytest.mark.parametrize("name", main.commands)
def test_choices_are_those_of_the_settings(name):
    types = declared(name)
    for option in options_of(name):
        if isinstance(option.type, click.Choice):
            assert set(option.type.choices) == literals(types[option.name][0]), option.name


@pytest.mark.parametrize("name", main.commands)
def test_defaults_are_those_of_the_settings(name):
    types = declared(name)
    for option in options_of(name):
        shown = re.search(r"\[default: (.*)\]", getattr(option, "help", None) or "")
        default = types.get(option.name, (None, None))[1]
        if shown and default not in (None, (), inspect.Parameter.empty):
            assert shown[1] == as_typed(default), option.name


@pytest.mark.parametrize("stage", [stage for stage in STAGES if stage.name in main.commands])
def test_every_setting_is_a_keyword_of_its_command(stage):
    keywords = inspect.signature(getattr(workflow, stage.name)).parameters
    # Ingest's first argument is a dataset or a layout.
    assert set(stage.settings.model_fields) - {"layout"} <= set(keywords)
