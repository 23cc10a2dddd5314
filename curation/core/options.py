"""The fields of settings as options: their help, and a function's keywords."""

import functools
import inspect
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from pydantic.fields import FieldInfo

from curation.core.errors import UsageError, suggestion
from curation.core.settings import NO_OPTION, Settings, Typed, as_typed, typed_as

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Option:
    name: str
    field: FieldInfo
    typed: Typed
    meaning: str
    default: str | None
    """In words, or as it is typed. None where there is nothing to say, as of a switch."""

    @property
    def is_required(self) -> bool:
        return self.field.is_required() and self.default is None

    @property
    def help(self) -> str:
        return f"{self.meaning} [default: {self.default}]" if self.default else self.meaning


def options_of(classes: Sequence[type[Settings]]) -> list[Option]:
    fields = {name: field for each in classes for name, field in each.model_fields.items()}
    return [_option(*each) for each in fields.items() if NO_OPTION not in each[1].metadata]


def _option(name: str, field: FieldInfo) -> Option:
    """A docstring that ends with "By default ..." overrules the field's own default."""
    text = " ".join((field.description or "").split())
    in_words = re.fullmatch(r"(.*?) ?By default (.*)\.", text)
    if in_words:
        return Option(name, field, typed_as(name, field), in_words[1], in_words[2])
    is_unsaid = field.is_required() or field.default is False or field.default is None
    default = None if is_unsaid else as_typed(field.default) or None
    return Option(name, field, typed_as(name, field), text, "on" if default == "True" else default)


def takes(*classes: type[Settings]) -> Callable[[Function], Function]:
    """Give a function the options of these settings as keywords, in place of its `**given`.

    It gets those that are not None, with each path as a string.
    """
    options = {option.name: option for option in options_of(classes)}

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = [each.name for each in own if each.kind is not each.VAR_POSITIONAL]
        keywords += options
        title = function.__qualname__.removesuffix(".__init__")

        @functools.wraps(function)
        def call(*arguments: Any, **named: Any) -> Any:
            for name, value in list(named.items()):
                if name not in keywords:
                    hint = suggestion(name, keywords) or f" It takes: {', '.join(keywords)}."
                    raise UsageError(f'{title}() has no keyword "{name}".{hint}')
                if name in options and value is None:
                    del named[name]
                elif name in options and isinstance(value, os.PathLike):
                    named[name] = os.fspath(value)
            return function(*arguments, **named)

        parameters = [*own, *map(_keyword, options.values())]
        vars(call)["__signature__"] = signature.replace(parameters=parameters)
        lines = [f"    {option.name}: {option.help}" for option in options.values()]
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *lines])
        return cast(Function, call)

    return decorate


def _keyword(option: Option) -> inspect.Parameter:
    default = inspect.Parameter.empty if option.is_required else None
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default)
