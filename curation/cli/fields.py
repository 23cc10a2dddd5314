"""A command's options, made from the fields of its settings."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click

from curation.core.options import Option, options_of
from curation.workflow.options import OPTIONS


def click_options(command: str) -> list[click.Option]:
    options = options_of(OPTIONS.get(command, ()))
    return [_click_option(option) for option in options if option.typed.flags]


def _click_option(option: Option) -> click.Option:
    typed = option.typed
    names = [*(typed.flags or ()), option.name]
    if option.field.annotation is bool:
        return click.Option(names, is_flag=True, help=option.help)
    type = _click_type(option)
    return click.Option(
        names,
        type=type,
        metavar=typed.metavar or ("N" if type is click.INT else None),
        multiple=typed.is_repeated,
        required=option.is_required,
        help=option.help,
    )


def _click_type(option: Option) -> Any:
    """Whatever is neither a choice nor a number stays text, which the settings read."""
    if option.typed.is_file:
        return click.Path(exists=True, dir_okay=False)
    members = _members(option.field.annotation)
    if all(get_origin(member) is Literal for member in members):
        return click.Choice([word for member in members for word in get_args(member)])
    if members == [int]:
        return click.INT
    return click.FLOAT if members == [float] else click.STRING


def _members(annotation: Any) -> list[Any]:
    """The types that a value may have, apart from None."""
    if get_origin(annotation) is Annotated:
        return _members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for part in get_args(annotation) for member in _members(part)]
    return [] if annotation is NoneType else [annotation]
