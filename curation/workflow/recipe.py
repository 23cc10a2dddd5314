"""A recipe: the sources and the settings of one dataset, in a TOML file."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from curation import sources as catalogue
from curation.core.errors import UsageError
from curation.core.formats.schema import Kind
from curation.core.settings import Settings, checked_name
from curation.sources.tables.text import lines
from curation.steps.balance import BalanceSettings
from curation.steps.dedupe.pairs import DedupeSettings
from curation.steps.shard import ShardSettings
from curation.steps.split.pool import SplitSettings
from curation.workflow.commands.balance import balanced_name
from curation.workflow.commands.ingest import IngestSettings
from curation.workflow.commands.split import with_source_names


class SourceRecipe(IngestSettings):
    paths: tuple[str, ...] = ()
    """Folders or archives, from the workspace. By default data/SOURCE, or where it was last ingested from."""


class Recipe(Settings):
    name: str | None = None
    """Of the balanced manifest and its shards; by default made from the balance settings."""
    sources: dict[str, SourceRecipe] = Field(min_length=1)
    """By name. A source with a `table` and a name of your own is your own data."""
    dedupe: DedupeSettings = DedupeSettings()
    split: SplitSettings = SplitSettings()
    balance: BalanceSettings | None = None
    """Without it, the pool itself is sharded."""
    shard: ShardSettings = ShardSettings()

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise UsageError(
                f"{path} is not a file. The thesis's recipes are in manifests/ of curate's repository."
            )
        try:
            return cls._from_tables(tomllib.loads("".join(lines(path))))
        except (tomllib.TOMLDecodeError, UsageError) as error:
            raise UsageError(f"{path}: {error}") from error

    @classmethod
    def _from_tables(cls, tables: dict[str, Any]) -> Self:
        if isinstance(listed := tables.get("sources"), list):
            tables["sources"] = {str(name): {} for name in listed}
        sourced = cls(
            **{key: value for key, value in tables.items() if key not in ("split", "balance")}
        )
        named = {
            checked_name(name)
            if source.table and not catalogue.lookup(name)
            else catalogue.find(name).name: source
            for name, source in sourced.sources.items()
        }
        steps: dict[str, Any] = {
            step: tables[step] for step in ("split", "balance") if step in tables
        }
        steps = {
            step: with_source_names(x) if isinstance(x, dict) else x for step, x in steps.items()
        }
        if isinstance(steps.get("balance"), dict):
            steps["balance"].setdefault("kind", _kind(named))
        recipe = cls(**(tables | steps | {"sources": named}))
        if recipe.name and not recipe.balance:
            raise UsageError(
                f'"name" names a balancing, and there is no [balance]. The pool is called {recipe.kind}.'
            )
        if recipe.balance and recipe.balance.kind != recipe.kind:
            raise UsageError(
                f"[balance] is of kind {recipe.balance.kind}, and the sources are of kind {recipe.kind}."
            )
        return recipe

    @property
    def kind(self) -> Kind:
        return _kind(self.sources)

    @property
    def target(self) -> str:
        """The manifest that is sharded."""
        return balanced_name(self.name, self.balance) if self.balance else self.kind


def _kind(sources: dict[str, SourceRecipe]) -> Kind:
    kinds = {
        name: known.kind if (known := catalogue.lookup(name)) else each.kind or "face"
        for name, each in sources.items()
    }
    if len(set(kinds.values())) > 1:
        raise UsageError(
            f"A recipe's sources must be of one kind: {', '.join(map(' is '.join, kinds.items()))}."
        )
    return next(iter(kinds.values()))
