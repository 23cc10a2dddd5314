"""The command `split`."""

from pathlib import Path
from typing import Any

import polars as pl

from curation import sources as catalogue
from curation.core.errors import DataError, first_few
from curation.core.settings import as_set
from curation.steps.split import lists as split_lists
from curation.steps.split.pool import SplitSettings
from curation.workflow import chain
from curation.workflow.commands.export import write_csv
from curation.workflow.summaries import (
    Pooled,
    SourceSplit,
    Tally,
    split_counts,
)
from curation.workflow.workspace import Where, Workspace, locked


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
        chain.check_ingested(
            space, kinds[0] if kind else None, settings.official + settings.resplit
        )
        listed = _read_split_list(space, Path(import_from)) if import_from else split_lists.NONE
        for each in kinds:
            own = (
                listed.join(chain.ingested_samples(space, each), on="sample_id", how="semi")
                if import_from
                else listed
            )
            if not options and (export_to or import_from) and own.is_empty():
                rows = chain.current(space, each).read()
            else:
                chain.current_duplicates(space, each)
                rows = chain.pool(
                    space, each, settings.model_copy(update={"imported": len(own) > 0}), own
                ).write()
                if len(own):
                    write_csv(own, space.split_list(each))
            methods = space.manifest(each).record.notes["methods"]
            exported.append(rows := rows.select("sample_id", "source", "split", "excluded"))
            sources = {
                name: SourceSplit(methods[name], split_counts(rows.filter(source=name)))
                for name in methods
            }
            summaries.append(
                Pooled(
                    space.manifest(each).path, *Tally.of(rows), each, split_counts(rows), sources
                )
            )
    if export_to:
        listed = pl.concat(exported).filter(pl.col("excluded").ne_missing("unlisted"))
        write_csv(listed.select("sample_id", "split"), Path(export_to))
    return summaries


def _read_split_list(space: Workspace, path: Path) -> pl.DataFrame:
    listed = split_lists.read(path)
    if len(unknown := listed.join(chain.ingested_samples(space), on="sample_id", how="anti")):
        raise DataError(
            f"{path} names samples that have not been ingested: {first_few(unknown['sample_id'])}."
        )
    return listed


def with_source_names(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with each dataset under its one name however it was typed."""

    def named(typed: Any) -> Any:
        names = as_set(typed)
        return (
            [getattr(catalogue.lookup(name), "name", name) for name in names]
            if isinstance(names, list)
            else names
        )

    return {
        key: named(value) if key in ("sources", "official", "resplit") else value
        for key, value in options.items()
    }
