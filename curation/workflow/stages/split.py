"""The stage `split`: the pool of one kind, and the ledger of its samples' splits."""

import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from curation.core.errors import DataError, UsageError, first_few
from curation.core.files import json_sha256
from curation.core.formats.schema import KINDS, PAIRS, Kind
from curation.sources import registry
from curation.steps import erasure
from curation.steps.frames import PAIR_TYPES, TEST, source_of
from curation.steps.split import corrections, groups, ledger, lists
from curation.steps.split.pool import VERSION, Pool, make_pool
from curation.steps.split.settings import PER_SOURCE, Method, SplitSettings, is_within, method_of
from curation.workflow import removals
from curation.workflow.ledgerfile import LedgerFile
from curation.workflow.stage import Stage, Task
from curation.workflow.stages.ingest import describe_source
from curation.workflow.stages.not_a_face import not_faces
from curation.workflow.store import Manifest
from curation.workflow.workspace import Workspace

if TYPE_CHECKING:
    from curation.workflow.walker import Walker

log = logging.getLogger(__name__)


def _make(task: Task[SplitSettings]) -> None:
    space = task.space
    settings = task.settings
    file = LedgerFile(space, task.kind)
    file.manifest.claim()
    stored, stored_settings = file.read()
    for option in PER_SOURCE:
        new_names = set(getattr(settings, option)) - set(getattr(stored_settings, option))
        for name in sorted(new_names):
            _require_samples(space, option, name)

    sources = {name: source.read() for name, source in space.sources(task.kind).items()}
    methods = {
        name: method_of(describe_source(name, task.kind), rows, settings)
        for name, rows in sources.items()
    }
    rows = pl.concat(sources.values())
    earlier = ledger.after_change(stored, stored_settings, settings)
    if settings.redraw:
        earlier = ledger.cleared(earlier)
    if settings.import_from:
        earlier = pl.concat(ledger.look_up(earlier, rows))
        earlier = ledger.with_list(earlier, _listed(task, earlier, say=True))
    pairs = links_of(task.walker)
    pool = make_pool(
        rows,
        methods=methods,
        pairs=pairs,
        settings=settings,
        max_age_gap=task.walker.task("dedupe").settings.max_age_gap,
        earlier=earlier,
        corrected=corrections_of(space, task.kind),
        not_faces=not_faces(task.walker),
    )

    moved = ledger.moved(stored, pool.ledger)
    if len(moved):
        _say_moved(moved, file.keep(stored, stored_settings))
    # The ledger comes first: after a kill, the same pool is made from it.
    file.write(pool.ledger, settings)
    imported = set(pool.ledger.filter(origin="imported")["source"])
    methods |= {name: "imported" for name in methods if name in imported}
    task.write(pool.rows, _notes(task, pool, methods))

    _say_newcomers(pool, earlier if settings.import_from else stored)
    _say_if_official_splits_differ(pool, methods)
    drawn = [name for name, method in methods.items() if method in ("drawn", "folds")]
    for message in groups.lopsided_splits(pool.rows, pairs, settings, drawn):
        log.warning("%s", message)


def _require_samples(space: Workspace, option: str, name: str) -> None:
    """Stop unless the source is ingested. A folder to hold out must have samples, too."""
    if option != "holdout" or "/" not in name:
        space.require_ingested((name,))
        return
    source = name.partition("/")[0]
    space.require_ingested((source,))
    samples = space.source(source).read("sample_id")
    if samples.filter(is_within([name])).is_empty():
        raise UsageError(
            f'"{name}" cannot be held out: it is no folder of the ids of {source}, '
            f"which are like {first_few(samples['sample_id'], 2)}."
        )


def links_of(walker: "Walker") -> pl.DataFrame:
    """All the pairs that a pool's groups are made of, as far as they have been found."""
    outputs = [task.output for task in walker.task("split").inputs()]
    tables = [each for each in outputs if isinstance(each, Manifest) and each.schema == PAIRS]
    found = [table.read() for table in tables if table.exists()]
    return pl.concat([pl.DataFrame(schema=PAIR_TYPES), *found])


def _notes(task: Task[SplitSettings], pool: Pool, methods: dict[str, Method]) -> dict[str, Any]:
    changes = pool.corrections.filter(corrections.CHANGES_SOMETHING)
    of_test_rows = len(changes.filter("in_test"))
    notes = {
        "methods": methods,
        "corrections": changes.drop("in_test").to_dicts(),
        "corrections_of_test_rows": of_test_rows,
    }
    if len(changes):
        digest = _watch(task)["corrections.csv"]
        counted = {"count": len(changes), "of_test_rows": of_test_rows, "sha256": digest}
        notes["history"] = {"corrections": counted}
    return notes


def _watch(task: Task[SplitSettings]) -> dict[str, str]:
    digests = {"ledger": LedgerFile(task.space, task.kind).digest()}
    corrected = corrections_of(task.space, task.kind).drop("line")
    if len(corrected):
        digests["corrections.csv"] = json_sha256(corrected.sort(corrected.columns).rows())
    return digests


def _why_again(task: Task[SplitSettings]) -> str | None:
    if not task.settings.import_from:
        return None
    entries, _ = LedgerFile(task.space, task.kind).read()
    with_list = ledger.with_list(entries, _listed(task, entries))
    return None if with_list.equals(entries) else "its split list changed"


def corrections_of(space: Workspace, kind: Kind) -> pl.DataFrame:
    """The corrections to samples of this kind, also to those that were renamed or are gone.

    An id that the workspace has never had is an error, since it is most likely mistyped.
    """
    if not space.corrections.exists():
        return corrections.NONE
    table = corrections.read(space.corrections)
    known = [space.samples().select("sample_id", "kind")]
    if len(table.join(known[0], on="sample_id", how="anti")):
        for each in KINDS:
            entries, _ = LedgerFile(space, each).read()
            ids = pl.concat([entries["sample_id"], entries["former_ids"].drop_nulls().explode()])
            known.append(pl.DataFrame({"sample_id": ids}).with_columns(kind=pl.lit(each)))
    samples = pl.concat(known)
    unknown = table.join(samples, on="sample_id", how="anti").sort("line")
    unknown = unknown.filter(~erasure.is_marked_id(removals.marks(space), unknown["sample_id"]))
    if len(unknown):
        sample_id, line = unknown.select("sample_id", "line").row(0)
        more = f" Neither do {len(unknown) - 1:,} more." if len(unknown) > 1 else ""
        raise DataError(
            f'{space.corrections}, line {line}: "{sample_id}" matches no ingested sample, '
            f"nor one that was ever split here.{more}"
        )
    return table.join(samples.filter(kind=kind), on="sample_id", how="semi")


def _listed(task: Task[SplitSettings], entries: pl.DataFrame, say: bool = False) -> pl.DataFrame:
    """The `sample_id` and `split` of what the list to import names of this kind."""
    space = task.space
    path = Path(task.settings.import_from or "")
    columns = ("sample_id", "source", "path", "kind")
    present = pl.concat(source.read(*columns) for source in space.sources().values())
    gone = entries.select("sample_id", "source", kind=pl.lit(task.kind)).drop_nulls()
    gone = gone.join(present, on="sample_id", how="anti")
    samples = pl.concat([present, gone], how="diagonal")
    listed = lists.resolve(lists.read(path), samples, path)
    unknown = listed.filter(pl.col("sample_id").is_null())
    if len(unknown) == len(listed):
        raise DataError(f"{path} names no ingested sample. It has {first_few(unknown['name'])}.")

    # An id says which source it belongs to, so its sample may come later. A file's name does not.
    kinds = {name: source.kind for name, source in registry().items()}
    kinds |= {name: source.record.kind for name, source in space.sources().items()}
    kind_of_id = source_of("name").replace_strict(kinds, default=task.kind)
    awaited = unknown.filter("is_id", kind_of_id == task.kind).with_columns(sample_id="name")
    awaited = awaited.filter(~erasure.is_marked_id(removals.marks(space), awaited["sample_id"]))
    own = listed.join(samples.filter(kind=task.kind), on="sample_id", how="semi")
    if say and len(unknown):
        fate = "keep their splits for when they come" if unknown["is_id"][0] else "are passed over"
        names = first_few(unknown["name"], 3)
        log.warning("%s names samples that are not here, which %s: %s", path, fate, names)
    return pl.concat([own, awaited]).select("sample_id", "split").sort("sample_id")


def refuse_another_split(task: Task[SplitSettings], recipe: Path) -> None:
    """Stop if a recipe's settings are not those of the splits that the workspace has."""
    settings = task.settings
    if settings.redraw:
        raise UsageError(f'{recipe}: a recipe cannot redraw. Run "curate split --redraw" once.')
    if settings.import_from and not Path(settings.import_from).is_file():
        raise UsageError(f"{recipe}: its split list, {settings.import_from}, is not a file.")
    entries, stored = LedgerFile(task.space, task.kind).read()
    if entries.is_empty():
        return
    differing = [
        option
        for option in ("ratios", "seed", "folds", "fold")
        if getattr(settings, option) != getattr(stored, option)
    ]
    split_before = set(entries["source"])
    for option in PER_SOURCE:
        changed = set(getattr(settings, option)) ^ set(getattr(stored, option))
        if {name.partition("/")[0] for name in changed} & split_before:
            differing.append(option)
    if settings.unlisted != stored.unlisted and "imported" in entries["origin"]:
        differing.append("unlisted")
    if differing:
        raise UsageError(
            f"{recipe} asks for another split than this workspace has, and would move test rows. "
            f"To keep the workspace's, {_as_recipe_has_to_be(stored, differing)}. To take the "
            f'recipe\'s, run "curate split {_as_options(settings, differing)}" first, or build in '
            "another --workspace."
        )
    if settings.import_from and task.space.sources(task.kind):
        moved = ledger.moved(entries, ledger.with_list(entries, _listed(task, entries)))
        if len(moved):
            raise UsageError(
                f"The split list of {recipe} would move {len(moved):,} of this workspace's "
                f'samples. To take it, run "curate split --import '
                f'{shlex.quote(settings.import_from)}" first, or build in another --workspace.'
            )


def _as_recipe_has_to_be(stored: SplitSettings, options: list[str]) -> str:
    values = stored.model_dump(mode="json")
    edits = [
        f"leave out {option}" if values[option] is None else f"write {option} = {values[option]!r}"
        for option in options
    ]
    return f"{' and '.join(edits)} under [split]"


def _as_options(settings: SplitSettings, differing: list[str]) -> str:
    """The options of `split` that give these settings, whatever it remembers."""
    options = ["--defaults", *settings.as_options(but={"import_from": None})]
    if set(differing) & set(PER_SOURCE):
        options.append("--redraw")
    return " ".join(options)


def _say_moved(moved: pl.DataFrame, kept: Path) -> None:
    left_test = len(moved.filter(TEST))
    entered_test = len(moved.filter(new_split="test"))
    log.warning(
        "%s samples change their split: %s leave test and %s enter it, so earlier scores do not "
        'compare with new ones. To go back: "curate split --import %s".',
        *(f"{count:,}" for count in (len(moved), left_test, entered_test)),
        shlex.quote(str(kept)),
    )


def _say_newcomers(pool: Pool, earlier: pl.DataFrame) -> None:
    placed = earlier.drop_nulls("split")
    if placed.is_empty():
        return
    new = pool.rows.select("sample_id", "sha256", "split", "excluded")
    new = new.join(placed, on="sample_id", how="anti").join(placed, on="sha256", how="anti")
    unlisted = len(new.filter(excluded="unlisted"))
    if unlisted:
        log.info("%s new samples are on no imported list, and stay unlisted", f"{unlisted:,}")
    if len(new) > unlisted:
        log.info("%s new samples were assigned a split", f"{len(new) - unlisted:,}")


def _say_if_official_splits_differ(pool: Pool, methods: dict[str, Method]) -> None:
    official = [name for name, method in methods.items() if method == "official"]
    differing = pool.rows.select("sample_id", "source", "split", "official_split").filter(
        pl.col("source").is_in(official), pl.col("split") != pl.col("official_split")
    )
    if len(differing):
        log.warning(
            "%s samples keep the split that they had, although their source now gives another: "
            '%s. "curate split --redraw" follows the sources.',
            f"{len(differing):,}",
            first_few(differing["sample_id"], 3),
        )


STAGE = Stage(
    name="split",
    version=VERSION,
    settings=SplitSettings,
    per="kind",
    inputs=("ingest", "dedupe", "people", "not_a_face"),
    output=Workspace.manifest,
    make=_make,
    watch=_watch,
    check=_why_again,
    remembered=lambda task: LedgerFile(task.space, task.kind).stored_settings(),
)
