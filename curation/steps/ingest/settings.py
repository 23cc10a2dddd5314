"""The settings of `ingest`."""

import logging
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_serializer, field_validator

from curation import sources as catalogue
from curation.core.choices import Gender, Kind
from curation.core.errors import UsageError, first_few, suggestion
from curation.core.scenes import SceneClass
from curation.core.settings import NO_OPTION, Names, Settings, Typed
from curation.sources.ages import YEARS, AgeCodes, age_code
from curation.sources.cells import gender_word, parse_age

if TYPE_CHECKING:
    from curation.sources.base import Source, TableOptions

FramingMode = Literal["auto", "detect", "none"]
BoxFormat = Literal["xyxy", "xywh"]
Role = Literal["path", "age", "gender", "subject", "split", "box"]
Level = Literal["split", "gender", "age", "subject", "-"]
BoxClass = Literal[SceneClass, "ignore", "none"]

_OF_TABLES = {"table", "columns", "genders", "ages", "box_format"}
_OF_OWN_DATA = {"layout", "terms", "own_subjects"}
# The settings that only some sources take. Every other layout is one of scenes.
_TAKEN_BY = {
    "csv": {*_OF_OWN_DATA, *_OF_TABLES, "kind", "labels"},
    "folders": {*_OF_OWN_DATA, "kind", "genders", "ages", "levels"},
    "kanface": _OF_TABLES,
}
_OF_SCENES = {*_OF_OWN_DATA, "classes", "kind"}
# Of scenes whose boxes are taken as faces or bodies.
_OF_BOXES = {"genders", "ages", "columns", "labels"}

log = logging.getLogger(__name__)


class IngestSettings(Settings):
    framing: FramingMode = "auto"
    """How a face is found: from what the dataset gives, always by the detector, or not at all."""
    paths: Annotated[tuple[str, ...], NO_OPTION] = Field((), exclude=True)
    """Folders or archives. By default data/SOURCE, or the folder of the table."""
    table: Annotated[tuple[str, ...] | str, Typed("PATH", is_repeated=True)] = Field(
        (), exclude=True
    )
    """A table of labels, for KANFace or your own data. Give it again for more."""
    layout: Annotated[str | None, NO_OPTION] = None
    """How your own data is labelled: csv (any table), folders, coco, voc or yolo."""
    kind: Literal["face", "body"] | None = Field(None, exclude=True)
    """What your own pictures show. With coco, voc or yolo, each box becomes a sample of this kind.
    By default face, and scenes stay whole."""
    columns: Annotated[dict[Role, str], Typed(flags=())] = {}  # noqa: RUF012 (pydantic copies it)
    """The table's own name, or `none`, for any of path, age, gender, subject, split and box."""
    genders: Annotated[dict[str, Gender | None], Typed("CODES")] = {}  # noqa: RUF012
    """What gender codes mean, as `0=male,1=female`."""
    ages: Annotated[dict[str, str] | Literal["years"], Typed("CODES")] = {}  # noqa: RUF012
    """What age codes mean, as `0=0-2,1=3-9`; or `years`, if small numbers are years."""
    labels: Names = ()
    """Further columns to learn, each yes or no, or one of a few classes, as `backpack,uniform`."""
    box_format: BoxFormat | None = None
    """Whether a box ends with its right and bottom edges, or with its width and height."""
    levels: Annotated[tuple[Level, ...], Typed("NAMES")] = ()
    """What each level of folders names, as `split/gender/age`."""
    classes: Annotated[dict[str, BoxClass], Typed("NAMES")] = {}  # noqa: RUF012
    """What the classes of a scene's boxes are, as `walker=person,face=head`. `*=none` leaves out
    all others."""
    own_subjects: Annotated[bool, Typed(flags=("--own-subjects/--no-own-subjects",))] = False
    """The subjects are not those with the same values in your other sources."""
    terms: str | None = None
    """The terms of use of your own data, for the dataset card."""

    @field_validator("genders", mode="before")
    @classmethod
    def _read_genders(cls, codes: Any) -> dict[str, Gender | None]:
        meanings = _pairs(codes)
        for code, word in meanings.items():
            if not gender_word(word) and word not in ("unknown", "none"):
                raise UsageError(
                    f'The gender code "{code}" must mean female, male or unknown, '
                    "as in 0=male,1=female."
                )
        return {code: gender_word(word) for code, word in meanings.items()}

    @field_validator("ages", mode="before")
    @classmethod
    def _read_ages(cls, codes: Any) -> dict[str, str] | str:
        if _plain(codes) == YEARS:
            return YEARS
        return {age_code(code): _age_meant(code, age) for code, age in _pairs(codes).items()}

    @field_validator("labels")
    @classmethod
    def _name_labels(cls, titles: tuple[str, ...]) -> tuple[str, ...]:
        from curation.sources.tables.label_words import label_name

        further = [title for title in titles if title.lower() not in ("age", "gender")]
        return tuple(sorted(set(map(label_name, further))))

    @field_validator("classes", mode="before")
    @classmethod
    def _read_classes(cls, classes: Any) -> dict[str, str]:
        return _pairs(classes)

    @field_validator("levels", mode="before")
    @classmethod
    def _read_levels(cls, levels: Any) -> Any:
        if isinstance(levels, str):
            return levels.lower().replace("/", " ").replace(",", " ").split()
        return levels

    @field_validator("layout")
    @classmethod
    def _check_layout(cls, layout: str | None) -> str | None:
        known = catalogue.layouts()
        if layout and layout not in known:
            hint = suggestion(layout, known) or f" They are: {', '.join(known)}."
            raise UsageError(f'"{layout}" is not a layout.{hint}')
        return layout

    @field_serializer("layout")
    def _record_layout(self, layout: str | None) -> str | None:
        """A recipe's `table` implies csv, and must give the same record as the command does."""
        return None if layout == "csv" else layout

    @property
    def tables(self) -> tuple[str, ...]:
        return (self.table,) if isinstance(self.table, str) else self.table

    @property
    def is_own_data(self) -> bool:
        return bool(self.layout or self.table)

    def source(self, name: str) -> "Source":
        """The known dataset of this name, or else the user's own source with these settings."""
        from curation.sources.own import own_source

        known = catalogue.lookup(name)
        if known:
            return known
        layout = catalogue.layouts()[self.layout or "csv"]
        return own_source(name, self.kind or layout.kinds[0], layout, self.terms)

    def check_for(self, name: str) -> None:
        """Refuse a setting that means nothing for this source."""
        known = catalogue.lookup(name)
        reader = known.name if known else self.layout or "csv"
        taken = _TAKEN_BY.get(reader, set() if known else _OF_SCENES)
        if taken is _OF_SCENES and self.kind:
            taken = _OF_SCENES | _OF_BOXES
        for setting, value in self:
            if not value or setting in {"framing", "paths", *taken}:
                continue
            option = setting.replace("_", "-")
            if setting == "columns":
                option = f"{next(iter(value))}-column"
            advice = ' It has its own labels; for yours, see "curate ingest csv".' if known else ""
            if taken is _OF_SCENES and setting in _OF_BOXES:
                advice = " To take each box as a sample, add --kind face or --kind body."
            raise UsageError(f'"curate ingest {reader}" does not take --{option}.{advice}')

    def table_options(self, kind: Kind) -> "TableOptions":
        from curation.sources.base import TableOptions

        return TableOptions(
            paths=tuple(map(Path, self.tables)),
            columns={str(role): name for role, name in self.columns.items()},
            genders=self.genders,
            ages=self._age_codes(),
            labels=self.labels,
            box_format=self.box_format,
            kind=kind,
            levels=self.levels,
        )

    def _age_codes(self) -> AgeCodes:
        if isinstance(self.ages, str):
            return AgeCodes(are_years=True)
        return AgeCodes({code: parse_age(age) for code, age in self.ages.items()})

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """These settings, with each folder, archive and table passed through `change`."""
        paths = tuple(map(change, self.paths))
        return self.model_copy(update={"paths": paths, "table": tuple(map(change, self.tables))})

    @classmethod
    def merged(cls, remembered: Mapping[str, Any], given: Mapping[str, Any]) -> Self:
        last = cls.from_stored(remembered)
        kept = dict(remembered)
        if (given.get("layout") or "csv") != (last.layout or "csv") and "layout" in given:
            kept = {"terms": last.terms, "own_subjects": last.own_subjects}
        tables = given.get("table", last.tables)
        dropped = [table for table in last.tables if table not in tables]
        still_there = [table for table in dropped if Path(table).exists()]
        if tables and still_there:
            log.warning(
                "This source no longer reads %s. To keep those rows, give all its tables together.",
                first_few(still_there),
            )
        has_moved = not all(Path(path).exists() for path in last.paths)
        has_other_tables = tables and not set(tables) & set(last.tables)
        if has_moved or has_other_tables:
            kept.pop("paths", None)
        columns = {**kept.get("columns", {}), **given.get("columns", {})}
        return super().merged(kept, {**given, "columns": columns})

    def as_options(self, but: Mapping[str, Any]) -> list[str]:
        positional = [] if "paths" in but else list(self.paths)
        if "table" not in but:
            positional = [*self.tables, *positional]
        named_apart = dict.fromkeys(("columns", "paths", "table", "layout"))
        columns = [
            f"--{role}-column {shlex.quote(name)}"
            for role, name in self.columns.items()
            if role not in but.get("columns", {})
        ]
        return [
            *map(shlex.quote, positional),
            *super().as_options({**but, **named_apart}),
            *columns,
        ]


def _age_meant(code: str, age: str) -> str:
    from curation.sources.label_names import shown

    with suppress(ValueError):
        if age:
            return shown(parse_age(age))
    raise UsageError(
        f'The age code "{code}" must mean an age, a band or unknown, as in 0=0-2,1=3-9,2=70+. '
        f"To say that numbers are years, give --ages {YEARS}."
    )


def _pairs(given: Any) -> dict[str, str]:
    """A mapping, or one typed as `a=b,c=d`, in lower case."""
    if not isinstance(given, Mapping):
        typed = (pair.rpartition("=") for pair in str(given).split(",") if pair.strip())
        given = {key or value: value if key else "" for key, _, value in typed}
    return {_plain(key): _plain(value) for key, value in given.items()}


def _plain(word: object) -> str:
    return str(word).strip().casefold()
