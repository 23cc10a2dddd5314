"""All that a workspace knows of its samples, from which a removal chooses."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from curation.core import identity
from curation.core.errors import CurateError, DataError
from curation.core.identity import Verdict
from curation.core.schema import KINDS, Kind
from curation.steps.frames import PAIR_TYPES, first_connected, person, pictures
from curation.steps.split import binding, groups, ledger
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Workspace
from curation.workflow.stages.split.stage import links_of
from curation.workflow.stored.corrections_file import corrections_of
from curation.workflow.stored.ledger_file import LedgerFile

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inventory:
    rows: pl.DataFrame
    """Of every source. Copies share a `photo`, and linked rows a `circle`."""
    entries: pl.DataFrame
    """Of every ledger, as the next `split` would find them, with `kind`, `is_present` and `is_new`.

    Those that are present have their row's `photo` and `circle`.
    """
    lines: dict[str, int]
    """The number of each line of corrections.csv, by its key."""
    compared: list[Kind]
    """The kinds whose present pictures `dedupe` has compared."""

    @classmethod
    def of(cls, space: Workspace, find_copies: bool) -> Self:
        compared = [kind for kind in space.kinds() if _is_compared(space, kind, find_copies)]
        links = pl.concat(links_of(walker_of(space, kind)) for kind in space.kinds())
        # The ids in pairs that are stale may be other pictures' by now.
        copies = [space.duplicates(kind).read() for kind in compared]
        rows = space.samples(*ledger.ROW_COLUMNS, "path", "width", "height")
        rows = groups.with_photos(rows, pl.concat([pl.DataFrame(schema=PAIR_TYPES), *copies]))
        keys = rows.select("sample_id", person(), groups.FILE, groups.VARIANT)
        circles = first_connected(keys, links, "person", "file", "variant")
        rows = rows.with_columns(circle=circles)

        entries = []
        numbers: dict[str, int] = {}
        for kind in KINDS:
            own = rows.filter(kind=kind)
            lines = _lines(space, kind)
            found = ledger.look_up(LedgerFile(space, kind).read()[0], own)
            if lines is not None:
                found = binding.bind(lines, found, own["photo"], strict=False).found
                numbers.update(zip(binding.keys_of(lines), lines["line"], strict=True))
            present = found.entries.hstack(own.select("photo", "circle"))
            present = present.with_columns(is_present=True, is_new=found.is_new)
            gone = found.gone.with_columns(is_present=False, is_new=False)
            entries += [each.with_columns(kind=pl.lit(kind)) for each in (present, gone)]
        return cls(rows, pl.concat(entries, how="diagonal"), numbers, compared)

    def with_copies(self, named: pl.Series) -> pl.Series:
        """These entries, and all others that are one of their photos."""
        entries = self.entries.with_columns(goes=named)
        goes = pl.col("goes")
        # A file in which each source has one sample shows one person, be it as a face or a body.
        is_alone = (pl.col("crop").n_unique().over("sha256", "source") == 1).all().over("sha256")
        in_their_file = goes.any().over("sha256") & pl.col("sha256").is_not_null() & is_alone
        is_a_scene = pl.col("kind") == "scene"  # which holds all that is cut from it
        in_their_file |= (goes & is_a_scene).any().over("sha256") & pl.col("sha256").is_not_null()
        of_their_photo = goes.any().over("photo") & pl.col("is_present")
        entries = entries.with_columns(goes | in_their_file).with_columns(goes | of_their_photo)
        entries = entries.with_columns(goes | self._recognised(entries))
        return entries.select(goes | of_their_photo).to_series()

    def _recognised(self, entries: pl.DataFrame) -> pl.Series:
        """Where `dedupe` has compared two pictures, it knows better than their descriptors."""
        recognised = np.zeros(len(self.entries), bool)
        # Two rows that one source has in one file are two people, however close they stand.
        going = entries.filter("goes")
        beside = entries.filter("is_present", ~pl.col("goes"))
        records = pl.concat([going, beside.join(going, on=["source", "sha256"], how="semi")])
        for (kind,), some in (
            self.entries.with_row_index().partition_by("kind", as_dict=True).items()
        ):
            found = identity.recognise(pictures(records.drop("sample_id")), pictures(some), kind)
            is_compared = records.select(
                pl.col("is_present") & (pl.col("kind") == kind)
            ).to_series()
            is_compared = is_compared.to_numpy()[found.records] & some["is_present"].to_numpy()
            least = np.where(is_compared & (kind in self.compared), Verdict.SAME, Verdict.COPY)
            recognised[some["index"]] = (found.verdicts >= least) & (found.records < len(going))
        return pl.Series(recognised)

    def sharing(self, column: str, goes: pl.Series) -> list[str]:
        """The present samples that stay, and share a `photo` or a `circle` with one that goes."""
        entries = self.entries.with_columns(goes=goes).filter("is_present")
        return sorted(
            entries.filter(pl.col("goes").any().over(column), ~pl.col("goes"))["sample_id"]
        )

    def lines_about(self, goes: pl.Series) -> list[int]:
        """The lines of corrections.csv that are about these entries, and about none that stays."""
        theirs, others = (
            set(self.entries.filter(chosen)["lines"].drop_nulls().explode())
            for chosen in (goes, ~goes)
        )
        return sorted(self.lines[key] for key in (theirs - others) & self.lines.keys())


def _is_compared(space: Workspace, kind: Kind, find_copies: bool) -> bool:
    walker = walker_of(space, kind)
    try:
        if find_copies:
            walker.update("dedupe")
        return not walker.plan("dedupe")["dedupe"]
    except CurateError as error:
        log.warning("Copies are told by their descriptors alone, as dedupe fails: %s", error)
        return False


def _lines(space: Workspace, kind: Kind) -> pl.DataFrame | None:
    try:
        return corrections_of(space, kind)
    except DataError as error:
        if kind == KINDS[0]:
            log.warning("%s may name them, but cannot be read: %s", space.corrections, error)
        return None
