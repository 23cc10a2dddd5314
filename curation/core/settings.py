"""The base of every step's settings: frozen, checked, and with errors in plain words."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from curation.core.ages import AgeRanges
from curation.core.errors import UsageError, suggestion

RangesText = Annotated[str, AfterValidator(lambda text: str(AgeRanges.parse(text)))]


def as_set(names: Any) -> Any:
    """A list, or names typed as `a,b`, in one order whatever order they came in."""
    names = names.split(",") if isinstance(names, str) else names
    return (
        sorted({str(name).strip() for name in names} - {""})
        if isinstance(names, list | tuple | set)
        else names
    )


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


def checked_name(name: str) -> str:
    """A name that the user chose for a source, a manifest or a run, which becomes a file's name."""
    if not re.fullmatch(r"[^\W_][\w.+-]{0,119}", name):
        raise UsageError(
            f'"{name}" cannot be a name. Use letters, digits and . + - _ and start with a letter or digit.'
        )
    return name
