"""The command `review`."""

from pathlib import Path
from typing import Any

import polars as pl

from curation.core.images import require_decoder
from curation.core.options import takes
from curation.review import queues
from curation.review.queues import Queue
from curation.review.server import ReviewServer
from curation.review.session import Material, Session
from curation.steps.pictures import source_files
from curation.steps.split.groups import with_photos
from curation.workflow.commands.audit import pool_unless_named
from curation.workflow.datasets import walker_of
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Where, exclusive
from curation.workflow.options import OPTIONS, ReviewOptions
from curation.workflow.stages.audit import find_run, run_estimates
from curation.workflow.stored import corrections_file

_LABELS = ("sample_id", "age_min", "age_max", "gender")
_PICTURE = ("source", "path", "sha256", "width", "height", "crop", "flags")
_PLACE = ("subject_id", "group_id", "split", "excluded", "parent_id")


@takes(*OPTIONS["review"])
def review(name: str | None = None, *, workspace: Where = None, **given: Any) -> ReviewServer:
    """Serve the page on which samples are kept, relabelled or excluded, and return at once.

    Open the result's `url`, and `close` it when you are done. Other commands may run meanwhile.
    """
    options = ReviewOptions(**given)
    with exclusive(workspace) as space:
        walker = walker_of(space, pool_unless_named(space, name))
        run_folder = find_run(space, options.run, walker.kind) if options.run else None
        material = material_of(walker, run_folder)
    for file in source_files(material.samples.drop_nulls("width"), material.roots):
        require_decoder(file.path)  # the page would show only a broken picture
    session = Session(material, space.corrections, mutex=space.cache / "corrections-mutex")
    return ReviewServer(session, options.port or 0)


def material_of(walker: Walker, run: Path | None) -> Material:
    space = walker.space
    walker.update(walker.last_stage)
    samples = walker.manifest.read(*_LABELS, *_PICTURE, *_PLACE, "attributes")
    samples = samples.filter(pl.col("parent_id").is_null())
    samples = with_photos(samples, space.duplicates(walker.kind).read())
    with_copies = samples.filter(pl.col("photo").is_duplicated())
    given = space.samples(*_LABELS, kind=walker.kind)
    given = given.join(with_copies, on="sample_id", how="semi", maintain_order="left")
    typed = corrections_file.corrections_of(space, walker.kind)["line"]
    applied = corrections_file.applied(space, walker.kind).select("line", "sample_id")
    return Material(
        name=walker.name,
        kind=walker.kind,
        samples=samples,
        given=given,
        lines=dict.fromkeys(typed) | dict(applied.rows()),
        queues=_queues(walker, samples, given, run),
        roots=space.roots(walker.kind),
    )


def _queues(
    walker: Walker, samples: pl.DataFrame, given: pl.DataFrame, run: Path | None
) -> list[Queue]:
    if walker.kind == "scene":
        return list(queues.other_queues(samples))
    walker.update("audit")
    audit = walker.task("audit").manifest.read()
    estimates = None
    run_queues = []
    if run:
        estimates = run_estimates(walker, run, samples.filter(queues.IS_FOR_A_RUN))
        run_queues = list(queues.run_queues(run.name, samples, estimates))
    tracks, unlabelled = queues.unlabelled_queues(samples, estimates)
    return [
        tracks,
        *run_queues,
        *queues.finding_queues(samples, audit),
        queues.conflict_queue(samples, given, audit),
        unlabelled,
        *queues.other_queues(samples),
    ]
