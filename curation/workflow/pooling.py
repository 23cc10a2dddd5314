"""`dedupe`, `split` and `balance`."""

from pathlib import Path
from typing import Any

import polars as pl

from curation import sources as catalogue
from curation.core.errors import DataError, UsageError, some
from curation.core.schema import KINDS
from curation.core.settings import as_set, checked_name
from curation.steps import split_lists
from curation.steps.balance import BalanceSettings
from curation.steps.dedupe import SAME_PHOTO, DedupeSettings
from curation.steps.frames import TRAIN, USED, counts, source_of
from curation.steps.split import SplitSettings
from curation.workflow import chain
from curation.workflow.exporting import write_csv
from curation.workflow.summaries import Balanced, Bin, Deduped, Pooled, SourceSplit, Tally, split_counts
from curation.workflow.workspace import Where, Workspace, locked


def dedupe(kind: str | None = None, *, workspace: Where = None, **options: Any) -> list[Deduped]:
    """Find the copies within and across the sources of a kind, or of every kind. Options: `DedupeSettings`."""
    settings, summaries = DedupeSettings(**options), []
    with locked(workspace) as space:
        for each in space.kinds(kind):
            target = chain.duplicates(space, each, settings)
            pairs = target.write()
            across = pairs.filter(source_of("sample_a") != source_of("sample_b"))
            copied = pairs.filter(SAME_PHOTO).select(pl.concat_list("sample_a", "sample_b").explode().drop_nulls())
            summaries.append(
                Deduped(each, target.manifest.path, counts(pairs["match"]), len(across), copied.n_unique())
            )
    return summaries


def split(
    kind: str | None = None,
    *,
    workspace: Where = None,
    import_from: Path | str | None = None,
    export_to: Path | str | None = None,
    **options: Any,
) -> list[Pooled]:
    """Make the pool of a kind, or of every kind. Options: `SplitSettings`.

    `import_from` is a table of `sample_id` and `split` to follow. `export_to` gets such a table; given alone, it gets
    the split as it stands.
    """
    settings, summaries, exported = SplitSettings(**with_source_names(options)), [], []
    with locked(workspace) as space:
        kinds = space.kinds(kind)
        chain.check_ingested(space, kinds[0] if kind else None, settings.official + settings.resplit)
        listed = _read_split_list(space, Path(import_from)) if import_from else split_lists.NONE
        for each in kinds:
            own = (
                listed.join(chain.ingested_samples(space, each), on="sample_id", how="semi") if import_from else listed
            )
            if not options and (export_to or import_from) and own.is_empty():
                rows = chain.current(space, each).read()
            else:
                chain.current_duplicates(space, each)
                rows = chain.pool(space, each, settings.model_copy(update={"imported": len(own) > 0}), own).write()
                if len(own):
                    write_csv(own, space.split_list(each))
            methods = space.manifest(each).record.notes["methods"]
            exported.append(rows := rows.select("sample_id", "source", "split", "excluded"))
            sources = {name: SourceSplit(methods[name], split_counts(rows.filter(source=name))) for name in methods}
            summaries.append(Pooled(space.manifest(each).path, *Tally.of(rows), each, split_counts(rows), sources))
    if export_to:
        listed = pl.concat(exported).filter(pl.col("excluded").ne_missing("unlisted"))
        write_csv(listed.select("sample_id", "split"), Path(export_to))
    return summaries


def _read_split_list(space: Workspace, path: Path) -> pl.DataFrame:
    listed = split_lists.read(path)
    if len(unknown := listed.join(chain.ingested_samples(space), on="sample_id", how="anti")):
        raise DataError(f"{path} names samples that have not been ingested: {some(unknown['sample_id'])}.")
    return listed


def balance(*, workspace: Where = None, name: str | None = None, **options: Any) -> Balanced:
    """Cap and top up a pool's train split into `manifests/NAME.parquet`. Options: `BalanceSettings`."""
    settings = BalanceSettings(**with_source_names(options))
    with locked(workspace) as space:
        kinds = [kind for kind in space.kinds() if kind != "scene"]
        if "kind" not in options and settings.per_gender and len(kinds) > 1 and not settings.sources:
            raise UsageError("Both faces and bodies are ingested. Choose with --kind face or --kind body.")
        if "kind" not in options and (kinds == ["body"] or set(settings.sources) & set(space.sources("body"))):
            settings = BalanceSettings(**{**settings.model_dump(), "kind": "body"})
        name = balanced_name(name, settings)
        chain.check_ingested(space, space.kinds(settings.kind)[0], settings.sources)
        labels = ("split", "excluded", "age", "age_min", "age_max", "gender")
        before = chain.current(space, settings.kind).read(*labels).filter(USED, TRAIN)
        target = chain.balanced(space, name, settings)
        rows = target.write().select(*labels, "parent_id")
    after = rows.filter(USED, TRAIN)
    tallies = [counts(x.select(settings.bin)["bin"]) for x in (before, after, after.drop_nulls("parent_id"))]
    bins = [Bin(label, *(tally.get(label, 0) for tally in tallies)) for label in settings.bins(before)]
    short = [each.name for each in bins if each.after < settings.cap]
    return Balanced(target.manifest.path, *Tally.of(rows), name, settings.cap, split_counts(rows), bins, short)


def balanced_name(name: str | None, settings: BalanceSettings) -> str:
    if name and name.lower() in KINDS:
        raise UsageError(f'"{name}" is the name of a pool. Choose another.')
    return checked_name(name or settings.default_name)


def with_source_names(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with each dataset under its one name however it was typed."""

    def named(typed: Any) -> Any:
        names = as_set(typed)
        return [getattr(catalogue.lookup(name), "name", name) for name in names] if isinstance(names, list) else names

    return {key: named(value) if key in ("sources", "official", "resplit") else value for key, value in options.items()}
