"""The command `balance`."""

from typing import Any

from curation.core.errors import UsageError
from curation.core.formats.schema import KINDS
from curation.core.settings import checked_name
from curation.steps.balance import BalanceSettings
from curation.steps.frames import TRAIN, USED, counts
from curation.workflow import chain
from curation.workflow.commands.split import with_source_names
from curation.workflow.summaries import (
    Balanced,
    Bin,
    Tally,
    split_counts,
)
from curation.workflow.workspace import Where, locked


def balance(*, workspace: Where = None, name: str | None = None, **options: Any) -> Balanced:
    """Cap and top up a pool's train split into `manifests/NAME.parquet`. Options: `BalanceSettings`."""
    settings = BalanceSettings(**with_source_names(options))
    with locked(workspace) as space:
        kinds = [kind for kind in space.kinds() if kind != "scene"]
        if (
            "kind" not in options
            and settings.per_gender
            and len(kinds) > 1
            and not settings.sources
        ):
            raise UsageError(
                "Both faces and bodies are ingested. Choose with --kind face or --kind body."
            )
        if "kind" not in options and (
            kinds == ["body"] or set(settings.sources) & set(space.sources("body"))
        ):
            settings = BalanceSettings(**{**settings.model_dump(), "kind": "body"})
        name = balanced_name(name, settings)
        chain.check_ingested(space, space.kinds(settings.kind)[0], settings.sources)
        labels = ("split", "excluded", "age", "age_min", "age_max", "gender")
        before = chain.current(space, settings.kind).read(*labels).filter(USED, TRAIN)
        target = chain.balanced(space, name, settings)
        rows = target.write().select(*labels, "parent_id")
    after = rows.filter(USED, TRAIN)
    tallies = [
        counts(x.select(settings.bin)["bin"])
        for x in (before, after, after.drop_nulls("parent_id"))
    ]
    bins = [
        Bin(label, *(tally.get(label, 0) for tally in tallies)) for label in settings.bins(before)
    ]
    short = [each.name for each in bins if each.after < settings.cap]
    return Balanced(
        target.manifest.path, *Tally.of(rows), name, settings.cap, split_counts(rows), bins, short
    )


def balanced_name(name: str | None, settings: BalanceSettings) -> str:
    if name and name.lower() in KINDS:
        raise UsageError(f'"{name}" is the name of a pool. Choose another.')
    return checked_name(name or settings.default_name)
