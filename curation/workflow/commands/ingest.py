"""The command `ingest`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from curation import sources as catalogue
from curation.core.errors import UsageError
from curation.core.images import is_image_name
from curation.core.outputs import local_path
from curation.core.settings import checked_name
from curation.sources.tables.text import is_table_name
from curation.steps.ingest.archives import is_archive
from curation.steps.ingest.settings import BoxFormat, FramingMode
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Where, absolute, exclusive, open_workspace
from curation.workflow.stages import STAGES
from curation.workflow.summaries import Ingested


def ingest(
    source: str,
    *paths: Path | str,
    workspace: Where = None,
    name: str | None = None,
    framing: FramingMode | None = None,
    table: Path | str | Sequence[Path | str] | None = None,
    kind: Literal["face", "body"] | None = None,
    columns: Mapping[str, str] | None = None,
    genders: Mapping[str, str] | str | None = None,
    ages: Mapping[str, str] | Mapping[int, str] | str | None = None,
    labels: Sequence[str] | str | None = None,
    box_format: BoxFormat | None = None,
    levels: Sequence[str] | str | None = None,
    classes: Mapping[str, str] | str | None = None,
    own_subjects: bool | None = None,
    terms: str | None = None,
    defaults: bool = False,
) -> Ingested:
    """Read a dataset from folders or archives into `manifests/sources/SOURCE.parquet`.

    Args:
        source: A dataset that `sources` lists, or the layout of your own data: `csv` (any table),
            `folders`, `coco`, `voc` or `yolo`.
        paths: Folders or archives, and for `csv` the tables.
        workspace: By default `CURATE_WORKSPACE`, else the current folder.
        name: What to call your own data.
        framing: How a face is found: from what the dataset gives, by the detector, or not at all.
        table: A table of labels for KANFace, or several.
        kind: What your own pictures show. With `coco`, `voc` or `yolo`, each box becomes a sample.
        columns: The table's own name for any of path, age, gender, subject, split and box.
        genders: What gender codes mean, such as `0=male,1=female`.
        ages: What age codes mean, such as `0=0-2,1=3-9`; or `years`, if small numbers are years.
        labels: Further columns to learn, each yes or no, or one of a few classes.
        box_format: Whether a box ends with its right and bottom edges, or its width and height.
        levels: What each level of folders names, such as `split/gender/age`.
        classes: What the classes of a scene's boxes are, such as `walker=person,face=head`.
        own_subjects: The subjects are not those with the same values in your other sources.
        terms: The terms of use of your own data, for the dataset card.
        defaults: Forget the options that this source was last ingested with.
    """
    layout = source.lower() if source.lower() in catalogue.layouts() else None
    name = _source_name(source, layout, name, workspace)
    places = [absolute(local_path(path)) for path in paths]
    typed_tables = [table] if isinstance(table, Path | str) else table or []
    tables = [absolute(local_path(path)) for path in typed_tables]
    if layout == "csv" or not (layout or catalogue.lookup(name)):
        tables += [path for path in places if _is_table(path, is_first=path == places[0])]
        places = [path for path in places if path not in tables]
    # Folders alone stand for the tables in them, and no longer for those of the last run.
    replaces_tables = tables or (layout and places)
    options = {
        "layout": layout,
        "paths": [str(path) for path in places] or None,
        "table": [str(path) for path in dict.fromkeys(tables)] if replaces_tables else None,
        "framing": framing,
        "kind": kind,
        "columns": columns or None,
        "genders": genders,
        "ages": ages,
        "labels": labels,
        "box_format": box_format,
        "levels": levels,
        "classes": classes,
        "own_subjects": own_subjects,
        "terms": terms,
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
