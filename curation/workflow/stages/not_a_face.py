"""The stage `not_a_face`: two signs of whether each picture shows a face, for `split` to act on."""

from contextlib import suppress

import polars as pl

from curation.core.errors import DamagedError
from curation.steps import embeddings
from curation.steps.audit import faces
from curation.workflow.engine.stage import Dataset, NoSettings, Stage, Task, table_at
from curation.workflow.stages import people


def _make(task: Task[NoSettings]) -> None:
    space = task.space
    rows = space.samples(*embeddings.COLUMNS, "descriptor", "excluded", kind=task.kind)
    rows = rows.filter(pl.col("descriptor").is_not_null(), pl.col("excluded").ne_missing("blank"))
    rows = rows.sort("sample_id")
    roots = space.roots(task.kind)
    embedded = embeddings.embed(rows, roots, space.engine, space.cache)
    task.write(faces.find_signs(rows, embedded, _earlier(task), roots, space.engine))


def _earlier(task: Task[NoSettings]) -> pl.DataFrame:
    with suppress(DamagedError):  # or missing
        if task.manifest.record.version == faces.VERSION:
            return task.manifest.read()
    return pl.DataFrame(schema=pl.Schema(faces.SIGNS))


def not_faces(dataset: Dataset) -> list[str]:
    """The samples that surely show no face; none where this stage does not apply."""
    return [
        sample_id
        for task in dataset.tasks_of("not_a_face")
        for sample_id in task.manifest.read().filter(faces.IS_NO_FACE)["sample_id"]
    ]


STAGE = Stage(
    name="not_a_face",
    version=faces.VERSION,
    settings=NoSettings,
    per="kind",
    inputs=("ingest",),
    output=table_at("manifests/not-faces/{}.parquet", faces.SIGNS),
    make=_make,
    applies=people.STAGE.applies,
)
