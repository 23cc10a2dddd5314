"""The command `ingest`."""

from pathlib import Path
from typing import Any

from curation import sources as catalogue
from curation.core.errors import UsageError
from curation.core.images import is_image_name
from curation.core.options import takes
from curation.core.outputs import local_path
from curation.core.settings import checked_name
from curation.sources.tables.text import is_table_name
from curation.steps.ingest.archives import is_archive
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Where, absolute, exclusive, open_workspace
from curation.workflow.options import OPTIONS, IngestOptions
from curation.workflow.stages import STAGES
from curation.workflow.summaries import Ingested


@takes(*OPTIONS["ingest"])
def ingest(
    source: str, *paths: Path | str, workspace: Where = None, defaults: bool = False, **given: Any
) -> Ingested:
    """Read a dataset from folders or archives into `manifests/sources/SOURCE.parquet`.

    In place of the `--ROLE-column` options it takes a mapping, as `columns={"age": "years"}`.
    """
    layout = source.lower() if source.lower() in catalogue.layouts() else None
    name = _source_name(source, layout, IngestOptions.taken_from(given).name, workspace)
    places = [absolute(local_path(path)) for path in paths]
    table = given.get("table", [])
    typed_tables = [table] if isinstance(table, str) else table
    tables = [absolute(local_path(path)) for path in typed_tables]
    if layout == "csv" or not (layout or catalogue.lookup(name)):
        tables += [path for path in places if _is_table(path, is_first=path == places[0])]
        places = [path for path in places if path not in tables]
    # Folders alone stand for the tables in them, and no longer for those of the last run.
    replaces_tables = tables or (layout and places)
    options = given | {
        "layout": layout,
        "paths": [str(path) for path in places] or None,
        "table": [str(path) for path in dict.fromkeys(tables)] if replaces_tables else None,
    }
    with exclusive(workspace, create=True) as space:
        walker = Walker(STAGES, space, "face", "face")
        settings = walker.choose(walker.task("ingest", name), options, defaults)
        walker.kind = settings.source(name).kind
        ingested: Ingested = walker.task("ingest", name).run()
    return ingested


def _source_name(source: str, layout: str | None, name: str | None, workspace: Where) -> str:
    if layout and not name:
        raise UsageError(f'Give your data a name: "curate ingest {layout} PATH --name NAME".')
    if name and not layout:
        raise UsageError(
            '--name is for your own data: "curate ingest LAYOUT PATH --name NAME", '
            f"where LAYOUT is one of {', '.join(catalogue.layouts())}."
        )
    if name and catalogue.lookup(name):
        raise UsageError(f'"{name}" is the name of a known dataset. Choose another.')
    if name:
        return checked_name(name)
    if not catalogue.lookup(source) and source in open_workspace(workspace).sources():
        return source
    return catalogue.find(source).name


def _is_table(path: Path, is_first: bool) -> bool:
    if path.is_dir() or is_archive(path.name) or is_image_name(path.name):
        return False
    return is_first or path.is_file() or is_table_name(path.name)
