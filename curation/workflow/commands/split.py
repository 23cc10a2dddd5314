"""The command `split`."""

from pathlib import Path
from typing import Any

import polars as pl

from curation.core.errors import UsageError
from curation.core.options import takes
from curation.core.outputs import claim_file, output_file
from curation.core.schema import Kind
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Where, exclusive
from curation.workflow.options import OPTIONS, SplitOptions
from curation.workflow.recipe import with_source_names
from curation.workflow.summaries import Pooled, SourceSplit, Tally, split_counts


@takes(*OPTIONS["split"])
def split(
    kind: Kind | None = None, *, workspace: Where = None, defaults: bool = False, **given: Any
) -> list[Pooled]:
    """Pool the sources of a kind, and give each new sample a split, which it keeps for good."""
    export_to = SplitOptions.taken_from(given).export_to
    import_from = given.get("import_from")
    if import_from and not Path(import_from).is_file():
        raise UsageError(f"{import_from} is not a file. Expected a table of samples and splits.")
    if export_to:
        claim_file(export_to)
    summaries = []
    exported = []
    with exclusive(workspace) as space:
        for each in space.kinds(kind):
            walker = walker_of(space, each)
            walker.choose(walker.task("split"), with_source_names(given), defaults)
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
