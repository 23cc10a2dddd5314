"""Reports, evaluations and runs. Scores and models stay."""

import logging
from pathlib import Path

import polars as pl

from curation.core.errors import CurateError, DataError
from curation.core.formats import runs
from curation.core.formats.predictions import Predictions
from curation.core.formats.trained_samples import TrainedSamples
from curation.core.outputs import OutputFolder
from curation.core.schema import Kind
from curation.workflow.commands.evaluate.evaluations import IN_REPORTS
from curation.workflow.commands.remove.removal import Removal
from curation.workflow.stages.validate import ValidationFile

log = logging.getLogger(__name__)


def trained_runs(removal: Removal) -> dict[str, int]:
    """The runs that were trained on what is removed, and on how many of its pictures."""
    counts = {}
    for folder in _runs(removal):
        try:
            train = pl.DataFrame(TrainedSamples.read(folder).train)
            taken = train.filter(removal.takes(train, _kind_of(folder))).drop_nulls("sha256")
        except CurateError as error:
            log.warning("%s may have been trained on them: %s", folder, error)
            continue
        if len(taken):
            counts[removal.space.relative(folder)] = taken.n_unique(["sha256", "descriptor"])
    return counts


def forget(removal: Removal) -> None:
    reports = removal.space.reports()
    for page in sorted(reports.glob("*/index.html")):
        removal.delete_if_unchanged(page, OutputFolder(page.parent))
    for path in sorted(reports.glob("*/validation.json")):
        if ValidationFile(path).holds_checks():
            removal.delete(path)
    evaluations = [*removal.space.folder.glob("runs/*"), *reports.glob(f"{IN_REPORTS}/*")]
    for folder in filter(Path.is_dir, sorted(evaluations)):
        _forget_in_evaluations(folder, removal)
    for folder in _runs(removal):
        _forget_in_samples(folder, removal)


def _forget_in_evaluations(folder: Path, removal: Removal) -> None:
    """Any sheet of worst errors goes, and those predictions that hold the samples."""
    output = runs.run_outputs(folder)
    for name in runs.evaluation_files(folder, runs.WORST_ERRORS):
        removal.delete_if_unchanged(folder / name, output)
    for name in runs.evaluation_files(folder, runs.PREDICTIONS):
        try:
            rows = pl.DataFrame(Predictions.read(folder / name).rows)
        except DataError:
            removal.leave(folder / name)
            continue
        files = removal.removed["sha256"].implode()
        if removal.source:
            holds_them = removal.source in rows["source"]
        else:
            holds_them = rows["sha256"].is_in(files).any()
        if holds_them:
            removal.delete_if_unchanged(folder / name, output)


def _forget_in_samples(folder: Path, removal: Removal) -> None:
    try:
        samples = TrainedSamples.read(folder)
        rows = pl.DataFrame(samples.rows)
        taken = removal.takes(rows, _kind_of(folder)) & rows["sha256"].is_not_null()
        if taken.any():
            samples.without(taken.to_numpy()).write(folder)
            removal.count(folder / runs.SAMPLES, int(taken.sum()))
    except (CurateError, OSError):
        removal.leave(folder / runs.SAMPLES)


def _runs(removal: Removal) -> list[Path]:
    return [path.parent for path in sorted(removal.space.folder.glob(f"runs/*/{runs.SAMPLES}"))]


def _kind_of(run: Path) -> Kind:
    kind: Kind = runs.read_record(run / runs.SETTINGS)["kind"]
    return kind
