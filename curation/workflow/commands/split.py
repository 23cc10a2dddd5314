"""The command `split`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from curation.core.errors import UsageError
from curation.core.outputs import claim_file, output_file
from curation.core.schema import Kind
from curation.steps.split.settings import Unlisted
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Where, exclusive
from curation.workflow.recipe import with_source_names
from curation.workflow.summaries import Pooled, SourceSplit, Tally, split_counts


def split(
    kind: Kind | None = None,
    *,
    workspace: Where = None,
    ratios: str | Sequence[float] | None = None,
    seed: int | None = None,
    ranges: str | None = None,
    folds: int | None = None,
    fold: int | None = None,
    official: str | Collection[str] | None = None,
    resplit: str | Collection[str] | None = None,
    holdout: str | Collection[str] | None = None,
    exclude_flags: str | Collection[str] | None = None,
    people: bool | None = None,
    cameras: bool | None = None,
    import_from: Path | str | None = None,
    unlisted: Unlisted | None = None,
    export_to: Path | str | None = None,
    redraw: bool = False,
    defaults: bool = False,
) -> list[Pooled]:
    """Pool the sources of a kind, and give each new sample a split, which it keeps for good.

    A change of `ratios`, `seed` or `folds` is a new draw. The earlier ledger is then kept.

    Args:
        kind: `face`, `body` or `scene`; by default every kind that is ingested.
        ratios: Percentages for train, val and test, as `80/10/10`.
        seed: Of the assignment.
        ranges: The age ranges to stratify by.
        folds: Make this many folds in place of ratios.
        fold: The fold that is test. The next is val.
        official: Sources that keep their owners' split, besides those that do by default.
        resplit: Sources that are split anew, although they keep their owners' split by default.
        holdout: Sources that are wholly in test, or folders of their ids, such as `fairface/val`.
        exclude_flags: Rows with any of these flags are excluded.
        people: Whether photos of one face, and saved tracks of one body, are kept in one split.
        cameras: Whether the scenes of one fixed camera are kept in one split.
        import_from: A table of sample ids or file names and their `split`, for the ledger.
        unlisted: Whether to `assign` or to `exclude` the samples that such a list leaves out.
        export_to: Where to write a table of `sample_id` and `split`.
        redraw: Forget every sample's split, and draw anew.
        defaults: Forget the options of the last run. Those of the draw stay until a new draw.
    """
    options: dict[str, Any] = {
        "ratios": ratios,
        "seed": seed,
        "ranges": ranges,
        "folds": folds,
        "fold": fold,
        "official": official,
        "resplit": resplit,
        "holdout": holdout,
        "exclude_flags": exclude_flags,
        "people": people,
        "cameras": cameras,
        "import_from": import_from and str(import_from),
        "unlisted": unlisted,
        "redraw": redraw,
    }
    if import_from and not Path(import_from).is_file():
        raise UsageError(f"{import_from} is not a file. Expected a table of samples and splits.")
    if export_to:
        claim_file(export_to)
    summaries = []
    exported = []
    with exclusive(workspace) as space:
        for each in space.kinds(kind):
            walker = walker_of(space, each)
            walker.choose(walker.task("split"), with_source_names(options), defaults)
            walker.run("split")
            pool = walker.manifest
            rows = pool.read("sample_id", "source", "split", "excluded")
            by_source = rows.partition_by("source", as_dict=True)
            sources = {
                name: SourceSplit(method, split_counts(by_source[(name,)]))
                for name, method in pool.record.notes["methods"].items()
            }
            summaries.append(Pooled(pool.path, *Tally.of(rows), each, split_counts(rows), sources))
            exported.append(rows.filter(pl.col("excluded").ne_missing("unlisted")))
    if export_to:
        with output_file(export_to) as partial:
            pl.concat(exported).select("sample_id", "split").write_csv(partial)
    return summaries
