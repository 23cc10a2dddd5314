"""The command `remove`."""

import logging
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from curation import sources as catalogue
from curation.core.errors import CurateError, DataError, UsageError
from curation.core.formats.checksums import checked_json_text
from curation.core.formats.schema import KINDS, Kind
from curation.core.formats.trained_samples import count_trained_on
from curation.core.outputs import output_file
from curation.steps import erasure
from curation.steps.frames import PAIR_TYPES, first_connected, person
from curation.steps.split import corrections, groups, ledger
from curation.workflow import removals
from curation.workflow.ledgerfile import LedgerFile
from curation.workflow.lookup import find_person, find_sample
from curation.workflow.purging import Purge
from curation.workflow.stages.split import links_of
from curation.workflow.store import Manifest, Record
from curation.workflow.walker import Walker
from curation.workflow.workspace import Where, Workspace, exclusive

log = logging.getLogger(__name__)

VERSION = 1
_COLUMNS = (
    *("sample_id", "source", "kind", "subject_id", "excluded"),
    *("path", "sha256", "crop", "descriptor"),
)
_NAMED_IN = {"source": "source", "subject": "person", "sample": "sample_id"}


@dataclass(frozen=True)
class Receipt:
    """What a removal did. It names no sample and no subject."""

    of: str
    """`source`, `subject` or `sample`."""
    time: str
    samples: int
    """With their copies, and with those that only the ledger still knew."""
    runs: dict[str, int]
    """The runs that were trained on them, and on how many. They are left as they are."""
    rows: dict[str, int] = field(default_factory=dict)
    """How many rows were taken out of each manifest and set of shards."""
    deleted: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """Files that may still hold the samples, and that are not curate's to change."""


@dataclass(frozen=True)
class Removed:
    receipt: Receipt
    path: Path | None
    """Of the receipt; None after a dry run."""
    sample_ids: list[str]
    linked: list[str]
    """The samples that stay although pairs link them to one that was removed."""
    correction_lines: list[int]
    """The lines of corrections.csv about the removed samples. That file is the user's."""


@dataclass(frozen=True)
class _Known:
    """All that the workspace knows of its samples."""

    rows: pl.DataFrame
    """Of every source, with `person` and `photo`."""
    entries: pl.DataFrame
    """Of every ledger, with `kind`, as the next `split` would find them: one for each row too."""
    pairs: pl.DataFrame

    @property
    def files(self) -> pl.Series:
        return erasure.files_in(self.entries)


def remove(
    *,
    source: str | None = None,
    subject: str | None = None,
    sample: str | None = None,
    workspace: Where = None,
    dry_run: bool = False,
) -> Removed:
    """Take a source, a subject or a sample out of the workspace, and keep it out.

    It goes from manifests, ledgers, shards, reports, caches and embeddings, and takes its copies
    in every source with it. The sources' own files are not touched.

    Args:
        source: A source's name.
        subject: As `SOURCE/NAME`, or the name alone.
        sample: A sample's id, or its file.
        dry_run: Only say what would go.
    """
    given = {"source": source, "subject": subject, "sample": sample}
    chosen = [(of, typed) for of, typed in given.items() if typed]
    if len(chosen) != 1:
        raise UsageError("Give one of --source, --subject and --sample.")
    of, typed = chosen[0]
    with exclusive(workspace) as space:
        known = _known(space, find_copies=not dry_run)
        marks = _marks(known, of, _key(space, known, of, typed))
        gone = known.entries.filter(erasure.names_removed(marks, known.entries, known.files))
        sample_ids = gone["sample_id"].drop_nulls().unique().sort()
        receipt = Receipt(
            of=of,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            samples=len(sample_ids),
            runs=_trained_runs(space, gone),
        )
        lines = _correction_lines(space, marks)
        removed = Removed(receipt, None, sample_ids.to_list(), _linked(known, sample_ids), lines)
        if dry_run:
            return removed

        # The marks come first: from here on, nothing that was removed can be ingested again.
        path = _store_marks(space, marks, gone["kind"][0])
        rows = known.rows.join(gone, on="sample_id", how="semi")
        staying = known.rows.join(gone, on="sample_id", how="anti")
        unproven = []
        for name in rows["source"].unique().sort():
            of_source = [each.filter(source=name) for each in (rows, staying)]
            unproven += removals.delete_unpacked(space, name, *of_source)
        purge = Purge(space, removals.marks(space), known.files)
        purge.run(pl.concat([rows["sha256"], gone["sha256"]]).drop_nulls())
        if unproven:
            purge.left.append(f"{len(unproven):,} picture(s) in unpacked/")
        receipt = replace(receipt, rows=purge.rows, deleted=purge.deleted, left=purge.left)
        with output_file(path) as partial:
            partial.write_text(checked_json_text(asdict(receipt)), encoding="utf-8", newline="\n")
        return replace(removed, receipt=receipt, path=path)


def _known(space: Workspace, find_copies: bool) -> _Known:
    pairs = [pl.DataFrame(schema=PAIR_TYPES)]
    for kind in space.kinds():
        walker = Walker.of(space, kind)
        try:
            if find_copies:
                walker.update("dedupe")
        except CurateError as error:
            log.warning("Copies are taken from the last dedupe, as a new one fails: %s", error)
        pairs.append(links_of(walker))
    rows = pl.concat(source.read(*_COLUMNS) for source in space.sources().values())
    rows = groups.with_photos(rows.with_columns(person()), pl.concat(pairs))
    entries = []
    for kind in KINDS:
        stored, _ = LedgerFile(space, kind).read()
        present_and_gone = ledger.look_up(stored, rows.filter(kind=kind))
        entries.append(pl.concat(present_and_gone).with_columns(kind=pl.lit(kind)))
    return _Known(rows, pl.concat(entries), pl.concat(pairs))


def _key(space: Workspace, known: _Known, of: str, typed: str) -> str:
    """The source's name, the `person` key or the sample's id that the user means."""
    key: str | None
    if of == "source":
        key = str(getattr(catalogue.lookup(typed), "name", typed))
        if key not in known.entries["source"]:
            space.require_ingested((key,))
    elif of == "subject":
        key = find_person(known.entries.select("source", "person"), typed)
    else:
        ids = known.entries.select("sample_id").drop_nulls()
        samples = pl.concat([known.rows.select("sample_id", "path"), ids], how="diagonal")
        key = find_sample(samples, ledger.current_ids(pl.Series([typed]), known.entries)[0])
    if key is None:
        raise UsageError(f'No {of} is called "{typed}" here, or it has been removed already.')
    return key


def _marks(known: _Known, of: str, key: str) -> pl.DataFrame:
    """The marks of what was named, and of its copies."""
    column = _NAMED_IN[of]
    named = pl.col(column).eq_missing(key)
    files = known.entries.filter(named)["sha256"].drop_nulls()
    holds_one_person = (
        (pl.col("crop").n_unique().over("sha256", "source") == 1).all().over("sha256")
    )
    same_file = pl.col("sha256").is_in(files.implode()) & holds_one_person
    photos = known.rows.filter(named | same_file)["photo"]
    goes = pl.col("photo").is_in(photos.implode())
    rows = known.rows.filter(goes)
    staying = known.rows.filter(~goes)
    entries = known.entries.filter(named | pl.col("sample_id").is_in(rows["sample_id"].implode()))

    marks = [erasure.marks_of_files(entries["sha256"], staying)]
    if of != "sample":
        marks.append(erasure.marks_of_names(column, [key]))
    if of == "source":
        # Its name covers its ids, and every later ingest would be compared with its fingerprints.
        rows = rows.filter(~named)
        entries = entries.filter(~named)
    marks += [erasure.fingerprints_of(rows), erasure.marks_of_ids(entries)]
    # Dedupe has compared these pictures themselves, which is better evidence than a fingerprint.
    look_alikes = staying.filter(erasure.is_removed(pl.concat(marks), staying, known.files))
    marks.append(erasure.marks_of_names("look-alike", look_alikes["sha256"].drop_nulls()))
    return pl.concat(marks).unique(maintain_order=True)


def _store_marks(space: Workspace, marks: pl.DataFrame, kind: Kind) -> Path:
    """Write them under the next free number, and return where their receipt belongs."""
    folder = removals.folder(space)
    numbers = [int(path.stem) for path in folder.glob("*.*") if path.stem.isdecimal()]
    path = folder / f"{max(numbers, default=0) + 1}.parquet"
    Manifest(path, erasure.SCHEMA).write(marks, Record("remove", VERSION, kind, {}, {}))
    return path.with_suffix(".json")


def _linked(known: _Known, sample_ids: pl.Series) -> list[str]:
    """Only the fewest links of a group are stored, so a chain of pairs counts as much as one."""
    rows = known.rows.select("sample_id", group=first_connected(known.rows, known.pairs))
    is_removed = pl.col("sample_id").is_in(sample_ids.implode())
    return sorted(rows.filter(is_removed.any().over("group"), ~is_removed)["sample_id"])


def _trained_runs(space: Workspace, samples: pl.DataFrame) -> dict[str, int]:
    distinct = samples.drop_nulls("sample_id").unique("sample_id").select("sample_id", "sha256")
    runs = {}
    for path in sorted(space.folder.glob("runs/*/samples.parquet")):
        try:
            count = count_trained_on(path.parent, distinct.to_arrow())
        except CurateError as error:
            log.warning("%s may have been trained on them: %s", path.parent, error)
            continue
        if count:
            runs[space.relative(path.parent)] = count
    return runs


def _correction_lines(space: Workspace, marks: pl.DataFrame) -> list[int]:
    if not space.corrections.exists():
        return []
    try:
        table = corrections.read(space.corrections)
    except DataError as error:
        log.warning("%s may name them, but cannot be read: %s", space.corrections, error)
        return []
    return table.filter(erasure.is_marked_id(marks, table["sample_id"]))["line"].to_list()
