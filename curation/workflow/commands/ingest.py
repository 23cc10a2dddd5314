"""The command `ingest`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from curation import sources as catalogue
from curation.core.errors import UsageError
from curation.core.settings import checked_name
from curation.steps.ingest.manifest import Framing
from curation.workflow.summaries import Ingested
from curation.workflow.walker import Walker
from curation.workflow.workspace import Where, absolute, exclusive


def ingest(
    source: str,
    *paths: Path | str,
    workspace: Where = None,
    name: str | None = None,
    framing: Framing | None = None,
    table: Path | str | None = None,
    kind: Literal["face", "body"] | None = None,
    columns: Mapping[str, str] | None = None,
    genders: Mapping[str, str] | str | None = None,
    defaults: bool = False,
) -> Ingested:
    """Read a dataset from folders or archives into `manifests/sources/SOURCE.parquet`.

    Args:
        source: A dataset that `sources` lists, or `csv` for a table of your own.
        paths: Folders or archives. For `csv`, the first is the table.
        name: What to call your own data.
        framing: How a face is found: from what the dataset gives, by the detector, or not at all.
        table: A table of labels for KANFace.
        kind: What your own pictures show.
        columns: The table's own name for any of path, age, gender, subject and split.
        genders: What the table's gender codes mean, such as `0=male,1=female`.
        defaults: Forget the options that this source was last ingested with.
    """
    if source.lower() == "csv":
        if not (paths or table) or not name:
            raise UsageError(
                'Give your table and a name for it: "curate ingest csv TABLE --name NAME".'
            )
        if catalogue.lookup(name):
            raise UsageError(f'"{name}" is the name of a known dataset. Choose another.')
        if not table:
            table = paths[0]
            paths = paths[1:]
    elif name:
        raise UsageError('--name is for your own data: "curate ingest csv TABLE --name NAME".')
    name = checked_name(name) if name else catalogue.find(source).name
    options = {
        "paths": [str(absolute(path)) for path in paths] or None,
        "table": table and str(absolute(table)),
        "framing": framing,
        "kind": kind,
        "columns": columns or None,
        "genders": genders,
    }
    with exclusive(workspace, create=True) as space:
        walker = Walker(space, "face", "face")
        settings = walker.choose(walker.task("ingest", name), options, defaults)
        known = catalogue.lookup(name)
        walker.kind = known.kind if known else settings.kind or "face"
        ingested: Ingested = walker.task("ingest", name).run()
    return ingested
