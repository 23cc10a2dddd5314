"""The base of every step's settings: frozen, checked, and with errors in plain words."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from curation.core.ages import AgeRanges
from curation.core.errors import UsageError, suggestion

Ranges = Annotated[str, AfterValidator(lambda text: str(AgeRanges.parse(text)))]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        known = type(self).model_fields
        for key in values:
            if key not in known:
                hint = suggestion(key, known) or f" The settings are: {', '.join(known)}."
                raise UsageError(f'"{key}" is not a setting.{hint}')
        try:
            super().__init__(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "missing":
                raise UsageError(f'The setting "{name}" is missing.') from None
            raise UsageError(f"{name} cannot be {fault['input']!r}: {fault['msg']}.") from None
