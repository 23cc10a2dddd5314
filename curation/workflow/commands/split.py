"""The command `split`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from curation.core.errors import DataError, first_few
from curation.core.outputs import claim_file, output_file
from curation.steps.split import lists
from curation.workflow.recipe import with_source_names
from curation.workflow.summaries import Pooled, SourceSplit, Tally, split_counts
from curation.workflow.walker import Walker, current
from curation.workflow.workspace import Where, Workspace, exclusive


def split(
    kind: str | None = None,
    *,
    workspace: Where = None,
    ratios: str | Sequence[float] | None = None,
    seed: int | None = None,
    ranges: str | None = None,
    folds: int | None = None,
    fold: int | None = None,
    official: str | Collection[str] | None = None,
    resplit: str | Collection[str] | None = None,
    exclude_flags: str | Collection[str] | None = None,
    import_from: Path | str | None = None,
    export_to: Path | str | None = None,
    defaults: bool = False,
) -> list[Pooled]:
    """Pool the sources of a kind, and split them into train, val and test.

    Args:
        kind: `face`, `body` or `scene`; by default every kind that is ingested.
        ratios: Percentages for train, val and test, as `80/10/10`.
        seed: Of the assignment.
        ranges: The age ranges to stratify by.
        folds: Make this many folds in place of ratios.
        fold: The fold that is test. The next is val.
        official: Sources that keep their owners' split, besides those that do by default.
        resplit: Sources that are split anew, although they keep their owners' split by default.
        exclude_flags: Rows with any of these flags are excluded.
        import_from: A table of `sample_id` and `split` to follow.
        export_to: Where to write such a table.
        defaults: Forget the options of the last run.
    """
    options: dict[str, Any] = with_source_names(
        {
            "ratios": ratios,
            "seed": seed,
            "ranges": ranges,
            "folds": folds,
            "fold": fold,
            "official": official,
            "resplit": resplit,
            "exclude_flags": exclude_flags,
        }
    )
    if export_to:
        claim_file(export_to)
    summaries = []
    exported = []
    with exclusive(workspace) as space:
        listed = _read_split_list(space, Path(import_from)) if import_from else lists.NONE
        for each in space.kinds(kind):
            walker = Walker.of(space, each)
            own = listed.join(space.samples(each), on="sample_id", how="semi")
            if len(own):
                with output_file(space.split_list(each), proven=True) as partial:
                    own.write_csv(partial)
            imported = {"imported": True} if len(own) else {}
            walker.choose(walker.task("split"), options | imported, defaults)
            walker.run("split")
            pool = current(space, each)
            rows = pool.read("sample_id", "source", "split", "excluded")
            sources = {
                name: SourceSplit(method, split_counts(rows.filter(source=name)))
                for name, method in pool.record.notes["methods"].items()
            }
            summaries.append(Pooled(pool.path, *Tally.of(rows), each, split_counts(rows), sources))
            exported.append(rows.filter(pl.col("excluded").ne_missing("unlisted")))
    if export_to:
        with output_file(export_to) as partial:
            pl.concat(exported).select("sample_id", "split").write_csv(partial)
    return summaries


def _read_split_list(space: Workspace, path: Path) -> pl.DataFrame:
    listed = lists.read(path)
    unknown = listed.join(space.samples(), on="sample_id", how="anti")["sample_id"]
    if len(unknown):
        raise DataError(f"{path} names samples that have not been ingested: {first_few(unknown)}.")
    return listed
