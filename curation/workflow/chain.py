"""Which manifests are stale, and bringing them up to date: sources, then duplicates, the pool, and a balancing."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import polars as pl

from curation.core.errors import DataError, UsageError, first_few, suggestion
from curation.core.files import json_sha256
from curation.core.formats.schema import KINDS, Kind
from curation.core.settings import Settings
from curation.steps import balance
from curation.steps.dedupe import pairs as dedupe
from curation.steps.split import corrections
from curation.steps.split import lists as split_lists
from curation.steps.split import pool as split
from curation.workflow.commands.ingest import describe_source
from curation.workflow.store import DamagedManifestError, Manifest, Record
from curation.workflow.workspace import Workspace

log = logging.getLogger(__name__)
S = TypeVar("S", bound=Settings)

_PICTURE_COLUMNS = (
    "sample_id",
    "source",
    "kind",
    "path",
    "sha256",
    "width",
    "height",
    "crop",
    "descriptor",
)


@dataclass(frozen=True)
class Target:
    """A manifest, the record that it should have, and how to make its rows and notes."""

    manifest: Manifest
    record: Record
    make: Callable[[], tuple[pl.DataFrame, dict[str, Any]]]

    def why_stale(self) -> str | None:
        return self.manifest.why_stale(self.record)

    def write(self) -> pl.DataFrame:
        rows, notes = self.make()
        if self.record.step == "split":
            _say_if_test_moves(self.manifest, rows)
        self.manifest.write(rows, replace(self.record, notes=notes))
        return rows

    def update(self) -> Manifest:
        if reason := self.why_stale():
            log.info(
                "Running %s to make %s, because %s", self.record.step, self.manifest.path, reason
            )
            self.write()
        return self.manifest


def _say_if_test_moves(pool: Manifest, rows: pl.DataFrame) -> None:
    with suppress(DamagedManifestError):  # or missing
        tested = pool.read("sample_id", "split").filter(split="test")
        if moved := len(
            tested.join(
                rows.select("sample_id", "split").filter(pl.col("split") != "test"), on="sample_id"
            )
        ):
            log.warning(
                "%s of the %s test rows of %s leave test, so earlier scores do not compare with new ones. "
                'A list from "curate split --export" keeps a split whatever changes.',
                *(f"{count:,}" for count in (moved, len(tested))),
                pool.name,
            )


def last_settings(manifest: Manifest, kind: type[S]) -> S:
    return kind(**manifest.record.settings) if manifest.path.exists() else kind()


def current(space: Workspace, name: str) -> Manifest:
    """A pool or a balanced manifest, brought up to date with the settings that each step was last run with."""
    if name in KINDS:
        current_duplicates(space, name)
        return pool(space, name, last_settings(space.manifest(name), split.SplitSettings)).update()
    settings = last_settings(space.manifest(name), balance.BalanceSettings)
    current(space, space.kinds(settings.kind)[0])
    return balanced(space, name, settings).update()


def is_stale(space: Workspace, name: str) -> bool:
    """Whether `current` would have anything to do."""
    manifest = space.manifest(name)
    kind = manifest.record.kind
    if name == kind:
        found = duplicates(
            space, kind, last_settings(space.duplicates(kind), dedupe.DedupeSettings)
        )
        return bool(
            found.why_stale()
            or pool(space, kind, last_settings(manifest, split.SplitSettings)).why_stale()
        )
    return is_stale(space, kind) or bool(
        balanced(space, name, last_settings(manifest, balance.BalanceSettings)).why_stale()
    )


def current_duplicates(space: Workspace, kind: Kind) -> Manifest:
    return duplicates(
        space, kind, last_settings(space.duplicates(kind), dedupe.DedupeSettings)
    ).update()


def duplicates(space: Workspace, kind: Kind, settings: dedupe.DedupeSettings) -> Target:
    sources = space.sources(kind)
    digests = {name: source.digest() for name, source in sources.items()}

    def within(name: str) -> pl.DataFrame:
        """Kept apart, so that adding a source does not search the others again."""
        saved = Manifest(space.cache / "duplicates" / f"{name}.parquet")
        if saved.why_stale(
            record := Record("dedupe", dedupe.VERSION, kind, {}, {name: digests[name]})
        ):
            saved.write(
                dedupe.pairs_within(
                    sources[name].read(*_PICTURE_COLUMNS), space.roots(kind), space.engine
                ),
                record,
            )
        return saved.read()

    def make() -> tuple[pl.DataFrame, dict[str, Any]]:
        found = [within(name) for name in sources]
        if len(sources) > 1:
            rows = pl.concat(source.read(*_PICTURE_COLUMNS) for source in sources.values())
            found.append(dedupe.pairs_across(rows, space.roots(kind), space.engine))
        return pl.concat(found).sort("sample_a", "sample_b"), {}

    return Target(
        space.duplicates(kind), _record("dedupe", dedupe.VERSION, kind, settings, digests), make
    )


def pool(
    space: Workspace, kind: Kind, settings: split.SplitSettings, listed: pl.DataFrame | None = None
) -> Target:
    """The duplicates must be current. `listed` stands in for the workspace's split list."""
    sources, pairs = space.sources(kind), space.duplicates(kind)
    inputs = {
        **{name: source.digest() for name, source in sources.items()},
        "duplicates/": pairs.digest(),
    }
    if listed is None:
        listed = split_lists.read(space.split_list(kind)) if settings.imported else split_lists.NONE
    corrected = corrections_of(space, kind)
    for name, table in (("corrections.csv", corrected.drop("line")), ("splits.csv", listed)):
        if len(table):
            inputs[name] = json_sha256(table.sort(table.columns).rows())

    def make() -> tuple[pl.DataFrame, dict[str, Any]]:
        rows = {name: source.read() for name, source in sources.items()}
        methods = {
            name: split.method(describe_source(name, kind), rows[name], settings, listed)
            for name in rows
        }
        gap = last_settings(pairs, dedupe.DedupeSettings).max_age_gap
        notes = {
            "methods": methods,
            "corrections": corrected.drop("line").sort("sample_id").to_dicts(),
        }
        return split.pool(rows, methods, pairs.read(), settings, gap, listed, corrected), notes

    return Target(
        space.manifest(kind), _record("split", split.VERSION, kind, settings, inputs), make
    )


def balanced(space: Workspace, name: str, settings: balance.BalanceSettings) -> Target:
    """The pool must be current."""
    check_ingested(space, settings.kind, settings.sources)
    source = space.manifest(settings.kind)
    record = _record(
        "balance", balance.VERSION, settings.kind, settings, {settings.kind: source.digest()}
    )
    return Target(space.manifest(name), record, partial(_balance, source, settings))


def _balance(
    source: Manifest, settings: balance.BalanceSettings
) -> tuple[pl.DataFrame, dict[str, Any]]:
    return balance.balance(source.read(), settings), {}


def _record(
    step: str, version: int, kind: Kind, settings: Settings, inputs: dict[str, str]
) -> Record:
    return Record(step, version, kind, settings.model_dump(mode="json"), inputs)


def check_ingested(space: Workspace, kind: Kind | None, names: tuple[str, ...]) -> None:
    ingested = space.sources(kind)
    for name in names:
        if name not in ingested:
            raise UsageError(
                f'"{name}" is not among the ingested {kind + " " if kind else ""}sources.{suggestion(name, ingested)} '
                f"They are: {first_few(ingested, limit=30)}."
            )


def corrections_of(space: Workspace, kind: Kind) -> pl.DataFrame:
    """The workspace's corrections to samples of this kind. Every id in the file must be some sample's."""
    if not space.corrections.exists():
        return corrections.NONE
    table = corrections.read(space.corrections)
    samples = ingested_samples(space)
    if len(unknown := table.join(samples, on="sample_id", how="anti").sort("line")):
        sample_id, line = unknown.select("sample_id", "line").row(0)
        more = f" Neither do {len(unknown) - 1:,} more." if len(unknown) > 1 else ""
        raise DataError(
            f'{space.corrections}, line {line}: "{sample_id}" matches no ingested sample.{more}'
        )
    return table.join(samples.filter(kind=kind), on="sample_id", how="semi")


def ingested_samples(space: Workspace, kind: Kind | None = None) -> pl.DataFrame:
    return pl.concat(source.read("sample_id", "kind") for source in space.sources(kind).values())
