"""The command `remove`."""

import logging
import shlex
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from curation import sources as catalogue
from curation.core.errors import CurateError, UsageError, first_few
from curation.core.formats.checksums import checked_json_text
from curation.core.options import takes
from curation.core.outputs import output_file
from curation.core.schema import KINDS
from curation.steps import erasure
from curation.steps.split import ledger
from curation.workflow.commands.build.command import recipes_in
from curation.workflow.commands.remove import pictures, results, scratch, shards, tables
from curation.workflow.commands.remove.inventory import Inventory
from curation.workflow.commands.remove.removal import Removal
from curation.workflow.engine.workspace import Where, Workspace, exclusive
from curation.workflow.lookup import find_sample, find_subject
from curation.workflow.options import OPTIONS, RemoveOptions
from curation.workflow.recipe import Recipe
from curation.workflow.stored import removals
from curation.workflow.stored.ledger_file import LedgerFile

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Receipt:
    """What a removal did. It names no sample and no subject."""

    of: str
    """`source`, `subject` or `sample`."""
    time: str
    samples: int
    """With those that only the ledger still knew. An erasure counts their copies too."""
    runs: dict[str, int]
    """The runs that were trained on them, and on how many. Their models stay as they are."""
    rows: dict[str, int] = field(default_factory=dict)
    """How many rows were taken out of each table and set of shards."""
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
    """The samples that stay although they are linked to an erased one."""
    correction_lines: list[int]
    """The lines of corrections.csv about the removed samples. That file is the user's."""
    copies: list[str]
    """The copies of a dropped source's photos that other sources hold."""
    recipes: list[str]
    """Those that would bring a dropped source back."""
    namesakes: list[str]
    """For each other source that has an erased subject's number, the command that erases it."""


@takes(*OPTIONS["remove"])
def remove(*, workspace: Where = None, **given: Any) -> Removed:
    """Drop a source, or erase a subject or a sample, from all that curate wrote here."""
    options = RemoveOptions(**given)
    source = options.source
    subject = options.subject
    named = {"source": source, "subject": subject, "sample": options.sample}
    chosen = [(of, typed) for of, typed in named.items() if typed]
    if len(chosen) != 1:
        raise UsageError("Give one of --source, --subject and --sample.")
    of, typed = chosen[0]
    with exclusive(workspace) as space:
        known = Inventory.of(space, find_copies=not options.dry_run)
        marks = erasure.NO_MARKS
        namesakes = []
        if source:
            source = _source(space, known, source)
            goes = known.entries["source"].eq_missing(source)
        elif subject:
            person = _subject(known, subject)
            marks = erasure.marks_of_person(person, known.entries)
            goes = known.with_copies(erasure.is_erased_person(marks, known.entries))
            namesakes = _namesakes(known.entries.filter(~goes), person)
        else:
            goes = known.with_copies(known.entries["sample_id"].eq_missing(_sample(known, typed)))

        removal = Removal(
            space, source, known.entries.filter(goes), known.entries.filter(~goes), marks
        )
        sample_ids = removal.removed["sample_id"].drop_nulls().unique().sort().to_list()
        now = datetime.now(UTC).isoformat(timespec="seconds")
        done = Removed(
            receipt=Receipt(of, now, len(sample_ids), results.trained_runs(removal)),
            path=None,
            sample_ids=sample_ids,
            linked=[] if source else known.sharing("circle", goes),
            correction_lines=known.lines_about(goes),
            copies=known.sharing("photo", goes) if source else [],
            recipes=_recipes_of(space, source) if source else [],
            namesakes=namesakes,
        )
        return done if options.dry_run else _carry_out(removal, known, done)


def _carry_out(removal: Removal, known: Inventory, done: Removed) -> Removed:
    path = removals.next_receipt(removal.space)
    if not removal.source:
        # The marks come first: from here on, nothing that is erased can be ingested again.
        removals.write_marks(path, _marks(removal, known), removal.removed["kind"][0])
    for output in (scratch, pictures, results, shards, tables):
        output.forget(removal)
    _write_ledgers(removal)  # last, so that a removal that is cut short can be repeated
    receipt = replace(done.receipt, rows=removal.rows, deleted=removal.deleted, left=removal.left)
    with output_file(path) as partial:
        stored = replace(
            receipt,
            deleted=removals.without_pictures(receipt.deleted),
            left=removals.without_pictures(receipt.left),
        )
        partial.write_text(checked_json_text(asdict(stored)), encoding="utf-8", newline="\n")
    return replace(done, receipt=receipt, path=path)


def _marks(removal: Removal, known: Inventory) -> pl.DataFrame:
    marks = [removal.marks, erasure.marks_of_pictures(removal.removed, removal.staying)]
    rows = known.rows.join(removal.removed.filter("is_present"), on="sample_id", how="semi")
    rows = rows.filter(pl.col("sha256").is_in(removal.files.implode()))
    for (kind,), some in rows.partition_by("kind", as_dict=True).items():
        marks.append(
            erasure.marks_of_other_framings(some, removal.space.roots(kind), removal.space.engine)
        )
    return pl.concat(marks).unique(maintain_order=True)


def _write_ledgers(removal: Removal) -> None:
    for kind in KINDS:
        removed = removal.removed.filter(kind=kind)
        staying = removal.staying.filter(kind=kind)
        traces = _traces(removed, staying, is_erased=not removal.source)
        file = LedgerFile(removal.space, kind)
        stored, settings = file.read()
        if len(removed) and (len(stored) or len(traces)):
            is_gone = pl.col("linked_to").is_in(removal.files.implode())
            staying = staying.with_columns(linked_to=pl.when(~is_gone).then("linked_to"))
            known = staying.filter(~pl.col("is_new")).select(ledger.TYPES.names())
            file.write(pl.concat([known, traces]), settings)
            removal.count(file.manifest.path, len(removed.filter(~pl.col("is_new"))))


def _traces(removed: pl.DataFrame, staying: pl.DataFrame, is_erased: bool) -> pl.DataFrame:
    """What the ledger keeps of the removed entries.

    Whoever was linked to one still counts as seen by a run that was trained on it. The pictures of
    a dropped source return to their splits. An erased picture's lines pass to no other of its name.
    """
    files = staying.drop_nulls("circle").group_by("circle").agg(linked_to=pl.col("sha256").min())
    removed = removed.update(files, on="circle")
    if is_erased:
        parts = [ledger.EMPTY, removed.select("lines"), removed.select("descriptor", "linked_to")]
        removed = pl.concat(parts, how="diagonal")
    is_needed = pl.any_horizontal(pl.col("split", "lines", "linked_to").is_not_null())
    return ledger.traces(removed.filter(is_needed))


def _source(space: Workspace, known: Inventory, typed: str) -> str:
    name = str(getattr(catalogue.lookup(typed), "name", typed))
    if name not in known.entries["source"]:
        space.require_ingested((name,))
    return name


def _subject(known: Inventory, typed: str) -> pl.DataFrame:
    found = find_subject(known.entries.select("source", "person", "pseudonym"), typed)
    people = found.filter(erasure.IS_NUMBERED | pl.col("person").is_first_distinct())
    if len(people) > 1:
        raise UsageError(f'"{typed}" could be {first_few(_as_typed(people))}.')
    if people.is_empty():
        raise _not_found("subject", typed)
    return people


def _sample(known: Inventory, typed: str) -> str:
    entries = known.entries.select("sample_id", "sha256", "descriptor").drop_nulls("sample_id")
    samples = entries.join(known.rows.select("sample_id", "path"), on="sample_id", how="left")
    sample_id = find_sample(samples, ledger.current_ids(pl.Series([typed]), known.entries)[0])
    if sample_id is None:
        raise _not_found("sample", typed)
    return sample_id


def _not_found(of: str, typed: str) -> UsageError:
    return UsageError(f'No {of} is called "{typed}" here, or it has been removed already.')


def _namesakes(staying: pl.DataFrame, subject: pl.DataFrame) -> list[str]:
    others = staying.select("source", "person").join(subject.drop("source"), on="person").unique()
    return [f"curate remove --subject {shlex.quote(each)}" for each in _as_typed(others)]


def _as_typed(subjects: pl.DataFrame) -> list[str]:
    return sorted(subjects["source"] + "/" + subjects["name"])


def _recipes_of(space: Workspace, source: str) -> list[str]:
    found = []
    for path in recipes_in(space):
        with suppress(CurateError, OSError):  # it is no recipe
            if source in Recipe.read(path).sources:
                found.append(space.relative(path))
    return found
