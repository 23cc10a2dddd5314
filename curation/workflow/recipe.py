"""A recipe: the sources and the settings of one dataset, in a TOML file."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from curation import sources as catalogue
from curation.core.errors import UsageError
from curation.core.schema import Kind
from curation.core.settings import Settings, as_set, checked_name, require_setting
from curation.sources.tables.text import lines
from curation.steps.balance.settings import BalanceSettings
from curation.steps.ingest.settings import IngestSettings
from curation.workflow.engine.stage import Stage
from curation.workflow.stages import STAGES

_NAMING_SOURCES = ("sources", "official", "resplit", "holdout")
_MOST_DOTS = 2000  # in a key such as a.b.c, for which tomllib takes memory by their square


@dataclass(frozen=True)
class Recipe:
    dataset: str
    """The name of the manifest that is sharded, and of its shards."""
    kind: Kind
    sources: dict[str, IngestSettings]
    """By name. Their paths count from the workspace."""
    settings: dict[str, Settings]
    """Of each later stage. What the recipe leaves out has its default."""

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise UsageError(
                f"{path} is not a file. There are recipes in manifests/ of curate's repository."
            )
        text = list(lines(path))
        too_deep = UsageError(f"{path}: its lists or tables are nested too deeply.")
        if any(line.partition("=")[0].count(".") > _MOST_DOTS for line in text):
            raise too_deep
        try:
            return cls._from_tables(tomllib.loads("".join(text)))
        except (ValueError, UsageError) as error:
            raise UsageError(f"{path}: {error}") from error
        except RecursionError:
            raise too_deep from None

    @classmethod
    def _from_tables(cls, tables: dict[str, Any]) -> Self:
        known = ["name", "sources", *(stage.name for stage in stages_in_a_recipe())]
        for key in tables:
            require_setting(key, known)
        sources = _sources(tables.get("sources"))
        kind = _kind(sources)
        settings = {
            stage.name: stage.settings(**_table(tables, stage.name))
            for stage in stages_in_a_recipe()
            if stage.name != "balance"
        }
        if "balance" not in tables and "name" not in tables:
            return cls(kind, kind, sources, settings)

        if kind == "scene":
            raise UsageError(
                "Scenes are not balanced, and their shards are called scene. "
                "Leave out name and [balance]."
            )
        options = {"kind": kind, **_table(tables, "balance")}
        if "balance" not in tables:  # a name alone stands for the recipe's sources, uncapped
            options["sources"] = list(sources)
        balance = BalanceSettings(**options)
        if balance.kind != kind:
            raise UsageError(
                f"[balance] is of kind {balance.kind}, and the sources are of kind {kind}."
            )
        name = balance.name(tables.get("name") and str(tables["name"]))
        return cls(name, kind, sources, {**settings, "balance": balance})


def stages_in_a_recipe() -> list[Stage[Any]]:
    """The stages that a recipe can have a table for, such as `[split]`."""
    later = [stage for stage in STAGES if stage.per != "source" and not stage.on_request]
    return [stage for stage in later if stage.settings.model_fields]


def _table(tables: dict[str, Any], name: str) -> dict[str, Any]:
    table = tables.get(name, {})
    if not isinstance(table, dict):
        raise UsageError(f"{name} must be a table of settings, under the line [{name}].")
    return with_source_names(table)


def _sources(given: Any) -> dict[str, IngestSettings]:
    if not given:
        raise UsageError('The setting "sources" is missing.')
    if isinstance(given, list):
        given = {str(name): {} for name in given}
    if not isinstance(given, dict):
        raise UsageError('sources must be a list of names, such as ["utkface"], or tables.')
    sources = {}
    for name in given:
        settings = IngestSettings(**_table(given, name))
        is_own = settings.is_own_data and not catalogue.lookup(name)
        sources[checked_name(name) if is_own else catalogue.find(name).name] = settings
    return sources


def _kind(sources: dict[str, IngestSettings]) -> Kind:
    kinds = {name: settings.source(name).kind for name, settings in sources.items()}
    if len(set(kinds.values())) > 1:
        listed = ", ".join(f"{name} is {kind}" for name, kind in kinds.items())
        raise UsageError(f"A recipe's sources must be of one kind: {listed}.")
    return next(iter(kinds.values()))


def with_source_names(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with each dataset under its one name however it was typed."""
    named = dict(options)
    for key in _NAMING_SOURCES:
        names = as_set(options.get(key))
        if isinstance(names, list):
            named[key] = [getattr(catalogue.lookup(name), "name", name) for name in names]
    return named
