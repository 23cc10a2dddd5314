"""The base of every step's settings: frozen, checked, and with errors in plain words."""

import re
import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import to_jsonable_python

from curation.core.ages import AgeRanges
from curation.core.errors import UsageError, suggestion

RangesText = Annotated[str, AfterValidator(lambda text: str(AgeRanges.parse(text)))]


def as_set(names: Any) -> Any:
    """A list, or names typed as `a,b`, in one order whatever order they came in."""
    if isinstance(names, str):
        names = names.split(",")
    if not isinstance(names, list | tuple | set):
        return names  # pydantic says what is wrong with it
    return sorted({str(name).strip() for name in names} - {""})


AS_SET = BeforeValidator(as_set)
Names = Annotated[tuple[str, ...], AS_SET]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )

    def __init__(self, /, **values: Any) -> None:
        known = type(self).model_fields
        for key in values:
            if key not in known:
                hint = suggestion(key, known) or f" The settings are: {', '.join(known)}."
                raise UsageError(f'"{key}" is not a setting.{hint}')
            if isinstance(values[key], bool) and known[key].annotation is not bool:
                raise UsageError(f"{key} cannot be {str(values[key]).lower()}: it is not a switch.")
        try:
            super().__init__(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "missing":
                raise UsageError(f'The setting "{name}" is missing.') from None
            raise UsageError(f"{name} cannot be {fault['input']!r}: {fault['msg']}.") from None

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """The default of each setting that has one, as a record holds it."""
        fields = cls.model_fields.items()
        values = {name: field.default for name, field in fields if not field.is_required()}
        return dict(to_jsonable_python(values))

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The settings in a record. Those that curate no longer has are passed over."""
        return cls(**_known(cls, stored))

    @classmethod
    def merged(cls, remembered: Mapping[str, Any], given: Mapping[str, Any]) -> Self:
        """The options that were given, and the rest as they were last time."""
        return cls(**{**_known(cls, remembered), **given})

    @classmethod
    def lasting(cls, remembered: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the remembered options that `--defaults` does not forget."""
        return {}

    def as_options(self, but: Mapping[str, Any]) -> list[str]:
        """The settings that are not at their default and not among `but`, as they are typed."""
        fields = type(self).model_fields
        return [
            as_option(name, value)
            for name, value in self
            if name not in but and value != fields[name].default
        ]


def _known(settings: type[Settings], values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in settings.model_fields}


def as_option(name: str, value: Any) -> str:
    """A setting as it is typed on the command line."""
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    if isinstance(value, dict):
        value = [f"{key}={'unknown' if each is None else each}" for key, each in value.items()]
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    return f"--{name} {shlex.quote(str(value))}"


def checked_name(name: str) -> str:
    """A name that the user chose for a source, manifest or run. It becomes a file's name."""
    if not re.fullmatch(r"[^\W_][\w.+-]{0,119}", name):
        raise UsageError(
            f'"{name}" cannot be a name. '
            "Use letters, digits and . + - _ and start with a letter or digit."
        )
    return name
